"""A stock tracker that was running before the shim came on, and still has the names it was told.

It removes them when the last process has closed its pipe. So every worker must hold that pipe, and
must tell it of each unregister.
"""

import copy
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
        self._stock = earlier = copy.copy(tracker)
        vars(earlier)["_fd"] = fd
        send, tracker_id = type(tracker)._send, id(tracker)

        def _send(self: object, cmd: str, name: str, *rtype: str, **named: str) -> "Any":
            if id(self) == tracker_id and cmd != "REGISTER" and f"{name}".isascii():
                # It complains of a name that it lacks.
                send(earlier, "REGISTER", name, *rtype, **named)
                send(earlier, cmd, name, *rtype, **named)
            return send(self, cmd, name, *rtype, **named)

        type(tracker)._send = _send

    def __reduce__(self) -> "tuple[Any, ...]":
        name = type(self._stock).__module__
        context = sys.modules.get(f"{name.partition('.')[0]}.context")
        starter = context.get_spawning_popen() if context else None
        if starter is None or self._stock._fd is None:
            return tuple, ()
        pipe = starter.DupFd(starter.duplicate_for_child(self._stock._fd))
        return exec, (_WORKER_CODE, {"module_name": name, "pipe": pipe})
