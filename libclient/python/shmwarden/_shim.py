"""Loads the shim's native functions, and does for them what is rare.

Finalizers call in after module globals have been cleared at exit, so the methods that they reach
use only `self`. Every Python under `shmwarden run` may load this, so it imports next to nothing.
"""

import _imp
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
_NOT_THE_CREATOR = ("multiprocess", "shmwarden", "loky.", "joblib.", "concurrent.", "billiard.")


def _load_native() -> "Any":
    # The dot gets this release's file even where an earlier one is loaded under the plain path.
    name, path = "libshmwarden", f"{_HERE}/./libshmwarden.so"
    # A free-threaded interpreter would switch its GIL on for an extension module.
    if "t" not in sys.abiflags:
        try:
            return _imp.create_dynamic(type(sys.__spec__)(name, None, origin=path))
        except (ImportError, SystemError):
            pass
    import ctypes

    module, fill = type(sys)(name), ctypes.PyDLL(path).shmwarden_hook_fill_module
    if fill(ctypes.py_object(module), ctypes.py_object(object)) != 0:
        raise ImportError(f"{sys.executable} does not export CPython's functions")
    return module


class Shim:
    def __init__(self) -> None:
        self.native = _load_native()
        self.is_wanted = False  # In place of a tracker, and not only for our own SharedMemory.
        self._warned: set[str] = set()
        self._sys, self._encoding = sys, sys.getfilesystemencoding()
        if not self.native.begin():
            lifetime, advice = os.environ.get("SHMWARDEN_LIFETIME"), "use creator, job, last-user"
            self.warn_once("lifetime", f"ignoring SHMWARDEN_LIFETIME={lifetime!r}; {advice}")

    def warn_once(self, topic: str, message: str) -> None:
        """Not through `warnings`, which the program may have told to raise."""
        if topic not in self._warned:
            self._warned.add(topic)
            try:
                stream = self._sys.stderr or self._sys.__stderr__
                print(f"shmwarden: warning: {message}", file=stream, flush=True)
            except Exception:
                pass

    def start(self) -> bool:
        """Whether shmwarden is the tracker here. The first answer stands."""
        answer = self.native.start()
        if isinstance(answer, bytes):
            self.give_up(answer.decode(errors="replace"))
        return answer is True

    def give_up(self, cause: object) -> None:
        self.native.give_up()
        self.warn_once("start", f"using the stock resource tracker: {cause}")

    def claim(self, kind: int) -> int:
        """The options for an object that this process is about to create."""
        return self.native.claim(self, kind)  # type: ignore[no-any-return]

    def report(self, _tracker: object, cmd: str, name: object, rtype: str = "semaphore") -> None:
        """A tracker's `_send` about a path, or with unusual arguments. A bad name is no error."""
        encoded = f"{name}".encode(self._encoding, "surrogateescape")
        if b"\0" not in encoded and not self.native.report(self, cmd, encoded, f"{rtype}"):
            self.warn_once(f"{rtype}", f"not tracking {name!r}: unknown resource type {rtype!r}")

    def origin(self) -> str:
        frame = sys._getframe()
        while frame.f_back and frame.f_globals.get("__name__", "").startswith(_NOT_THE_CREATOR):
            frame = frame.f_back
        place = f"{frame.f_code.co_filename[-200:]}:{frame.f_lineno}"
        return place.encode(errors="backslashreplace").decode()

    def stand_in(self, role: str, stock: "Any", detail: object = None, **own: object) -> "Any":
        """A native callable that shows `stock`'s attributes, but for those given as `own`."""
        made = self.native.stand_in(role, stock, self, detail)
        kind: Any = type(made)
        own["__reduce_ex__"] = lambda _: stock.__qualname__
        for name in ("__call__", "__get__"):
            if hasattr(made, name):
                own[name] = getattr(made, name)
        kind.__getattribute__ = lambda _, name: own[name] if name in own else getattr(stock, name)
        kind.__setattr__ = lambda _, name, value: setattr(stock, name, value)
        kind.__delattr__ = lambda _, name: delattr(stock, name)
        kind.__repr__ = lambda _: repr(stock)
        return made

    def replace_builtin(self, module: object, name: str, role: str, **own: object) -> None:
        """Leaves alone what has been replaced already, by us or by the program."""
        stock = getattr(module, name, None)
        if type(stock) is type(len):
            setattr(module, name, self.stand_in(role, stock, **own))


def _before_fork() -> None:
    caller = sys._getframe().f_back
    if caller and caller.f_globals.get("__name__", "").endswith(".popen_fork"):
        if shim.is_wanted:
            shim.start()
        shim.native.expect_worker()


def _follow_forks_and_exits() -> None:
    import _posixsubprocess

    os.register_at_fork(before=_before_fork)
    # `posix._exit` stays, so that a reference from before can still be pickled.
    shim.replace_builtin(os, "_exit", "exit", __module__="os")
    shim.replace_builtin(_posixsubprocess, "fork_exec", "fork_exec")
    shim.replace_builtin(sys.modules.get("subprocess"), "_fork_exec", "fork_exec")


shim = Shim()
_follow_forks_and_exits()
