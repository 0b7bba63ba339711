"""A stock tracker that was running before the shim came on, and still has the names it was told.

It removes them when the last process has closed its pipe. So every worker must hold that pipe, and
must tell it of each unregister.
"""

import copy
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# A worker in which the shim could not be loaded must start all the same.
_WORKER_CODE = """\
try:
    from shmwarden._cpython import inherit_earlier_tracker
    inherit_earlier_tracker(module_name, pipe.detach())
except Exception:
    pass
"""


class EarlierTracker:
    """It is pickled for each new worker, which then has one too."""

    def __init__(self, tracker: "Any", fd: int) -> None:
        """It hears the unregisters of `tracker`, whose `_send` must have been patched."""
        # Finalizers call in after module globals have been cleared.
        self._fstat, self._is_same = os.fstat, os.path.samestat
        self._send, self._stock = type(tracker)._send, copy.copy(tracker)
        vars(self._stock)["_fd"] = fd
        self._pipe = os.fstat(fd)
        send, tell, tracker_id = self._send, self._tell, id(tracker)

        def _send(self: object, cmd: str, name: str, *rtype: str, **named: str) -> "Any":
            if id(self) == tracker_id and cmd != "REGISTER":
                tell(cmd, name, *rtype, **named)
            return send(self, cmd, name, *rtype, **named)

        type(tracker)._send = _send

    def _is_open(self) -> bool:
        """A daemon closes all its descriptors, and the number may then be one of its own files."""
        try:
            if self._is_same(self._fstat(self._stock._fd), self._pipe):
                return True
        except (OSError, TypeError):
            pass
        self._stock._fd = None
        return False

    def _tell(self, cmd: str, name: str, *rtype: str, **named: str) -> None:
        try:
            # It complains of a name that it lacks.
            for command in ("REGISTER", cmd):
                if self._is_open():
                    self._send(self._stock, command, name, *rtype, **named)
        except ValueError:
            pass  # It cannot have been told of such a name.

    def __reduce__(self) -> "tuple[Any, ...]":
        name = type(self._stock).__module__
        context = sys.modules.get(f"{name.partition('.')[0]}.context")
        starter = context.get_spawning_popen() if context else None
        if starter is None or not self._is_open():
            return tuple, ()
        pipe = starter.DupFd(starter.duplicate_for_child(self._stock._fd))
        return exec, (_WORKER_CODE, {"module_name": name, "pipe": pipe})
