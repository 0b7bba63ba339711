"""All that shmwarden knows of the private names in multiprocessing, its copies, loky and billiard.

It looks for features, never for version numbers. The stock classes and constructors stay, so a
program's own patches and mocks meet what they expect. Each stand-in falls through to the stock code
when the shim has not started. Like the shim, what a finalizer can reach uses no module global.
"""

import os
import sys

from . import _shim

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

if not hasattr(_shim.shim, "native"):  # An earlier release's, from before an upgrade.
    __import__("importlib").reload(_shim)
shim = _shim.shim
shim.is_wanted = True

# Switches the shim on in another interpreter, whatever its environment and its path.
BOOT_CODE = f"""\
import sys
sys.path.insert(0, {os.path.dirname(os.path.dirname(os.path.abspath(__file__)))!r})
try:
    import shmwarden._hook
    shmwarden._hook.arm()
except Exception:
    pass
finally:
    del sys.path[0]
"""
# Whether only this process knows that the shim is on, and not its environment. An earlier release's
# `_hook`, from before an upgrade, has noted that itself.
by_install: bool = getattr(sys.modules.get(f"{__package__}._hook"), "by_install", False)
_earlier_trackers: "dict[str, object]" = {}  # By the name of each one's module.


def _require(owner: object, *names: str) -> None:
    for name in names:
        getattr(owner, name)


class _JoinsTheJob:
    """A tracker's `_fd`, to which a worker assigns what its parent has passed on."""

    def __init__(self, tracker: object) -> None:
        self._id, self._join = id(tracker), shim.native.join

    def __set__(self, tracker: object, fd: object) -> None:
        vars(tracker)["_fd"] = fd
        if id(tracker) == self._id and fd is not None:
            self._join(fd)

    def __delete__(self, tracker: object) -> None:
        del vars(tracker)["_fd"]


def _replace_method(tracker: "Any", name: str, ours: "Any") -> None:
    """For that one instance. Others of its class are stock trackers that the program has made."""
    stock, tracker_id = getattr(type(tracker), name), id(tracker)

    def method(self: object, *args: "Any", **kwargs: "Any") -> "Any":
        if id(self) == tracker_id and ours(self):
            return None
        return stock(self, *args, **kwargs)

    setattr(type(tracker), name, __import__("functools").wraps(stock)(method))


def _open_job(
    tracker: "Any",
    shim: "_shim.Shim" = shim,
    close: "Any" = os.close,
    same_file: "Any" = os.path.sameopenfile,
) -> bool:
    fd = shim.native.open_job() if shim.start() else -1
    if fd < 0:
        return False
    try:
        # If the program has closed the old one, the new one can have its number.
        if tracker._fd not in (None, fd) and same_file(fd, tracker._fd):
            close(fd)
            return True
    except OSError:
        pass  # The program has closed it.
    vars(tracker)["_fd"] = fd
    return True


def _open_job_if_none(tracker: "Any") -> bool:
    """Where the stock tracker would have a descriptor by now. The stock method then goes on."""
    if tracker._fd is None:
        _open_job(tracker)
    return False


def _tracker_of(module: "Any") -> "Any":
    return getattr(module, "_" + module.__name__.rpartition(".")[2])


def inherit_earlier_tracker(module_name: str, fd: int) -> None:
    from ._earlier import EarlierTracker

    __import__(module_name)
    _earlier_trackers[module_name] = EarlierTracker(_tracker_of(sys.modules[module_name]), fd)


def _is_running(tracker: "Any") -> bool:
    """Whether this process has started the stock tracker. billiard's does not note the pid."""
    if hasattr(tracker, "_pid") or tracker._fd is None:
        return getattr(tracker, "_pid", None) is not None
    return not os.get_inheritable(tracker._fd)


def _patch_tracker(module: "Any") -> None:
    tracker = _tracker_of(module)
    cls = type(tracker)
    _require(tracker, "_fd", "_send", "ensure_running")
    is_running = _is_running(tracker)
    if is_running and hasattr(tracker, "maybe_unlink"):
        return  # Its counts cannot be split between two trackers.

    # A program that has silenced it means that to hold for us too.
    if getattr(cls._send, "__qualname__", "").endswith("Tracker._send"):
        cls._send = shim.stand_in("send", cls._send, id(tracker))
    _replace_method(tracker, "ensure_running", _open_job)
    if hasattr(cls, "_check_alive"):
        _replace_method(tracker, "_check_alive", _open_job_if_none)
    if hasattr(cls, "_stop"):
        _replace_method(tracker, "_stop", lambda self: self._pid is None)
    if getattr(module.ensure_running, "__self__", None) is tracker:
        module.ensure_running = tracker.ensure_running
    cls._fd = _JoinsTheJob(tracker)
    if is_running:
        inherit_earlier_tracker(module.__name__, tracker._fd)
        vars(tracker).update((name, None) for name in ("_fd", "_pid") if hasattr(tracker, name))
    tracker._fd = tracker._fd


def _patch_shared_memory(module: "Any") -> None:
    cls, system = module.SharedMemory, module._posixshmem
    _require(cls, "_name", "_flags")
    # Before 3.13 the stock code imports this only when it has made the segment.
    __import__(f"{module.__package__}.resource_tracker")
    shim.replace_builtin(system, "shm_open", "shm_open")
    shim.replace_builtin(system, "shm_unlink", "shm_unlink")
    track = "_track" if hasattr(cls, "_track") else None
    cls.__init__ = shim.stand_in("construct_segment", cls.__init__, track)
    cls.unlink = shim.stand_in("unlink_segment", cls.unlink)


def _redirect_global(function: "Any", name: str, replacement: object) -> None:
    """Has that one function find `replacement` under that name. All others find what they did."""
    while hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    code, alias = function.__code__, f"{name}_under_shmwarden"
    function.__globals__[alias] = replacement
    names = tuple(alias if one == name else one for one in code.co_names)
    function.__code__ = code.replace(co_names=names)


def _patch_semaphores(module: "Any") -> None:
    """The native class keeps all its names, since programs test for it with `isinstance`."""
    cls, is_loky = module.SemLock, hasattr(module, "_SemLock")
    holder = "_billiard" if hasattr(module, "_billiard") else "_multiprocessing"
    path = ("_SemLock",) if is_loky else (holder, "SemLock")
    native = module._SemLock if is_loky else getattr(module, holder).SemLock
    maker = shim.stand_in("make_semaphore", native, (native._rebuild, is_loky, module, *path))
    proxy = type(module)(holder)
    vars(proxy).update(SemLock=maker, __getattr__=lambda name: getattr(vars(module)[holder], name))
    _redirect_global(cls.__init__, path[0], maker if is_loky else proxy)
    cls.__init__ = shim.stand_in("construct_semaphore", cls.__init__)
    cls.__getstate__ = shim.stand_in("pickle_semaphore", cls.__getstate__)
    cls._cleanup = staticmethod(shim.stand_in("unlink_semaphore", cls._cleanup))
    shim.replace_builtin(module, "sem_unlink", "sem_unlink", __module__=module.__name__)


class _SwitchOnWhenUnpickled:
    def __reduce__(self) -> "tuple[Any, ...]":
        return exec, (BOOT_CODE, {})


def _patch_spawn(module: "Any") -> None:
    stock = module.get_preparation_data

    def get_preparation_data(*args: "Any", **kwargs: "Any") -> "dict[str, Any]":
        return {
            "shmwarden": _SwitchOnWhenUnpickled(),
            **_earlier_trackers,
            **stock(*args, **kwargs),
        }

    module.get_preparation_data = __import__("functools").wraps(stock)(get_preparation_data)


def _patch_forkserver(module: "Any") -> None:
    stock = getattr(module.util, "spawnv_passfds", None)
    # Not at the start of the command, by which a frozen program knows that it is the server.
    start = "forkserver import main; "

    def spawnv_passfds(path: "Any", args: "list[Any]", passfds: "Any") -> "Any":
        at = args.index("-c") + 1 if by_install and "-c" in args else 0
        if at and start in args[at]:
            command = args[at].replace(start, f"{start}exec({BOOT_CODE!r}, {{}}); ", 1)
            args = [*args[:at], command, *args[at + 1 :]]
        return stock(path, args, passfds)  # type: ignore[misc]

    if stock is not None:
        module.util.spawnv_passfds = spawnv_passfds


_PATCHES = {
    "resource_tracker": _patch_tracker,
    "semaphore_tracker": _patch_tracker,
    "shared_memory": _patch_shared_memory,
    "synchronize": _patch_semaphores,
    "spawn": _patch_spawn,
    "forkserver": _patch_forkserver,
}


def patch(module: "Any") -> None:
    apply = _PATCHES.get(module.__name__.rpartition(".")[2])
    try:
        if apply is not None:
            apply(module)
    except (AttributeError, TypeError) as failure:
        shim.give_up(f"the internals of {module.__name__} are not recognised ({failure})")
