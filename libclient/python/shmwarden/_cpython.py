"""All that shmwarden knows of the private names in multiprocessing, and in its copies and loky.

It looks for features, never for version numbers. Each patch falls through to the stock code when
the shim has not started. Like the shim, the patches use no module global at call time.
"""

from __future__ import annotations

import _thread
import copy
import errno
import functools
import importlib
import os
import sys
from types import ModuleType

from . import _hook
from ._shim import Shim, shim

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class _Calls(_thread._local):
    """The stock methods that this thread is inside."""

    opening: Any = None  # A SharedMemory, until its __init__ registers it.
    semaphore: str | None = None  # A new semaphore's name, until it is registered.


_calls = _Calls()

# All that the stock SharedMemory.__init__ refers to. One that does more is never bypassed.
_KNOWN_INIT = set(
    """
    ValueError _O_CREX os O_RDWR _flags O_EXCL _track _USE_POSIX _make_filename _posixshmem shm_open
    _mode _fd FileExistsError _name _prepend_leading_slash ftruncate fstat st_size mmap _mmap
    OSError unlink resource_tracker register _size memoryview _buf errno EEXIST strerror _winapi
    CreateFileMapping INVALID_HANDLE_VALUE NULL PAGE_READWRITE GetLastError ERROR_ALREADY_EXISTS
    CloseHandle OpenFileMapping FILE_MAP_READ MapViewOfFile VirtualQuerySize UnmapViewOfFile
    """.split()  # noqa: SIM905
)


def _require(owner: object, *names: str) -> None:
    for name in names:
        getattr(owner, name)


def _with_replacements(module: ModuleType, **replacements: object) -> ModuleType:
    proxy = ModuleType(module.__name__)
    vars(proxy).update(vars(module), **replacements)
    return proxy


def _patch_tracker(module: Any, shim: Shim, calls: _Calls) -> None:
    tracker = module._resource_tracker
    stock: Any = type(tracker)
    _require(tracker, "_fd", "_pid", "_send", "ensure_running")
    creating, close, same_file = os.O_CREAT, os.close, os.path.sameopenfile
    # A stock tracker that was running already must hear the end of what it was told.
    earlier = copy.copy(tracker) if tracker._pid is not None else None
    if earlier is not None and hasattr(tracker, "maybe_unlink"):
        return  # Its counts cannot be split between two trackers.

    class ResourceTracker(stock):  # type: ignore[misc]
        def __setattr__(self, name: str, value: Any) -> None:
            super().__setattr__(name, value)
            if name == "_fd" and value is not None:
                shim.join(value)

        def ensure_running(self) -> None:
            fd = shim.open_job()
            if fd < 0:
                return super().ensure_running()  # type: ignore[no-any-return]
            try:
                # If the program has closed the old one, the new one can have its number.
                if self._fd not in (None, fd) and same_file(fd, self._fd):
                    return close(fd)
            except OSError:
                pass  # The program has closed it.
            super().__setattr__("_fd", fd)

        def _stop(self, *args: Any, **kwargs: Any) -> None:
            if self._pid is not None:
                super()._stop(*args, **kwargs)

        def _send(self, command: str, name: str, rtype: str) -> None:
            if not (shim.started or shim.start()):
                return super()._send(command, name, rtype)  # type: ignore[no-any-return]
            if command == "REGISTER":
                segment = calls.opening
                if segment is not None and segment._name == name:
                    calls.opening = None
                    if not segment._flags & creating:
                        shim.send_bytes(shim.REGISTER, shim.SHM, name.encode(), shim.AS_ATTACHER)
                    return
                if calls.semaphore == name:
                    calls.semaphore = None
                    return
            elif earlier is not None and name.isascii():
                earlier._send("REGISTER", name, rtype)  # It complains of a name that it lacks.
                earlier._send(command, name, rtype)
            shim.report(command, name, rtype)

    tracker.__class__ = ResourceTracker
    if getattr(module.ensure_running, "__self__", None) is tracker:
        module.ensure_running = tracker.ensure_running
    tracker._fd, tracker._pid = (None if earlier else tracker._fd), None
    for name in ("register", "unregister"):
        if earlier is None and getattr(getattr(module, name), "__self__", None) is tracker:
            setattr(module, f"_{name}_under_shmwarden", getattr(module, name))


def _patch_shared_memory(module: Any, shim: Shim, calls: _Calls) -> None:
    cls, system = module.SharedMemory, module._posixshmem
    _require(cls, "_name", "_flags")
    stock_init, stock_unlink, creating = cls.__init__, cls.unlink, os.O_CREAT
    tracker = importlib.import_module(".resource_tracker", module.__package__)
    unregister = getattr(tracker, "_unregister_under_shmwarden", None)
    is_known = set(stock_init.__code__.co_names) <= _KNOWN_INIT and module._USE_POSIX
    register = getattr(tracker, "_register_under_shmwarden", None) if is_known else None
    exclusive = os.O_CREAT | os.O_EXCL | os.O_RDWR

    def shm_open(path: str, flags: int, mode: int = 0o777) -> int:
        segment = calls.opening
        if segment is not None and flags & creating:
            if getattr(segment, "_track", True) and (shim.started or shim.start()):
                name = path.encode()
                if "\0" not in path:
                    fd: int = shim.open_bytes(shim.SHM, name, flags, mode, shim.claim(shim.SHM))
                    if fd >= 0:
                        return fd
            calls.opening = None  # The stock call raises the error that programs expect.
            if shim.is_preloaded and not getattr(segment, "_track", True):
                # The preload library sees the create, and cannot know that it is to be left alone.
                fd = system.shm_open(path, flags, mode=mode)
                shim.send_bytes(shim.FORGET, shim.SHM, path.encode(), 0)
                return fd
        return system.shm_open(path, flags, mode=mode)  # type: ignore[no-any-return]

    def create_directly(
        self: Any, name: Any = None, create: Any = False, size: Any = 0, *extra: Any, **more: Any
    ) -> bool:
        """What the stock __init__ does for a create, without its round trip through the patches."""
        if not create or extra or more or type(size) is not int or size <= 0:
            return False
        path = module._make_filename() if name is None else "/" + name
        if "\0" in path or not self._prepend_leading_slash:
            return False
        fd = shim.open_bytes(shim.SHM, path.encode(), exclusive, self._mode, shim.claim(shim.SHM))
        if fd < 0:
            return False
        self._flags, self._fd, self._name, self._size = exclusive, fd, path, size
        try:
            module.os.ftruncate(fd, size)
            self._mmap = module.mmap.mmap(fd, size)
        except OSError:
            self.unlink()
            raise
        self._buf = memoryview(self._mmap)
        return True

    @functools.wraps(stock_init)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        unpatched = getattr(module, "resource_tracker", tracker).register is register
        if unpatched and shim.started and create_directly(self, *args, **kwargs):
            return
        outer, calls.opening = calls.opening, self
        try:
            stock_init(self, *args, **kwargs)
            if calls.opening is self and self._flags & creating and self._name:
                shim.send_bytes(shim.FORGET, shim.SHM, self._name.encode(), 0)
        finally:
            calls.opening = outer

    @functools.wraps(stock_unlink)
    def unlink(self: Any) -> None:
        if not self._flags & creating and calls.opening is self:
            return  # A failed attach would remove the owner's segment.
        name, tracked = self._name, shim.started and getattr(self, "_track", True)
        if not (
            name
            and tracked
            and getattr(module, "resource_tracker", tracker).unregister is unregister
        ):
            return stock_unlink(self)  # type: ignore[no-any-return]
        module._posixshmem.shm_unlink(name)
        # Not a plain unregister, which would keep a successor that the job has made in between.
        shim.send_bytes(shim.UNREGISTER, shim.SHM, name.encode(), shim.HOLD_ONLY)

    module._posixshmem = _with_replacements(system, shm_open=shm_open)
    cls.__init__, cls.unlink = __init__, unlink


def _patch_semaphores(module: Any, shim: Shim, calls: _Calls) -> None:
    cls, is_loky = module.SemLock, hasattr(module, "_SemLock")
    native = module._SemLock if is_loky else module._multiprocessing.SemLock
    stock_init, stock_getstate, rebuild = cls.__init__, cls.__getstate__, native._rebuild
    counted, largest = shim.COUNTED if is_loky else 0, native.SEM_VALUE_MAX
    no_room, describe = errno.ENOSPC, os.strerror

    def create(kind: int, value: int, maxvalue: int, name: str, unlink: bool) -> Any:
        plain = type(value) is int and 0 <= value <= largest and "\0" not in name
        if plain and not unlink and (shim.started or shim.start()):
            options = shim.claim(shim.SEM) | counted
            failure = -shim.make_semaphore(name.encode(), 0o600, value, options)
            if failure == 0:
                calls.semaphore = name
                return rebuild(0, kind, maxvalue, name)
            if failure == no_room:  # So would glibc, which leaves a file if it is killed meanwhile.
                raise OSError(failure, describe(failure))
        return native(kind, value, maxvalue, name, unlink)

    @functools.wraps(stock_init)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        outer, calls.semaphore = calls.semaphore, None
        try:
            stock_init(self, *args, **kwargs)
            if calls.semaphore is not None:
                shim.send_bytes(shim.FORGET, shim.SEM, calls.semaphore.encode(), 0)
        finally:
            calls.semaphore = outer

    @functools.wraps(stock_getstate)
    def __getstate__(self: Any) -> Any:
        state = stock_getstate(self)
        if shim.is_worker and shim.started and self._semlock.name:
            shim.share(shim.SEM, self._semlock.name)
        return state

    vars(create).update(_rebuild=rebuild, SEM_VALUE_MAX=largest)
    if is_loky:
        module._SemLock = create
    else:
        module._multiprocessing = _with_replacements(module._multiprocessing, SemLock=create)
    cls.__init__, cls.__getstate__ = __init__, __getstate__


class _SwitchOnWhenUnpickled:
    def __reduce__(self) -> tuple[Any, ...]:
        return exec, (_hook.BOOT_CODE, {})


def _patch_spawn(module: Any, *_: object) -> None:
    stock = module.get_preparation_data

    @functools.wraps(stock)
    def get_preparation_data(*args: Any, **kwargs: Any) -> dict[str, Any]:
        return {"shmwarden": _SwitchOnWhenUnpickled(), **stock(*args, **kwargs)}

    module.get_preparation_data = get_preparation_data


def _patch_forkserver(module: Any, *_: object) -> None:
    stock = module.util.spawnv_passfds

    def spawnv_passfds(path: Any, args: list[Any], passfds: Any) -> Any:
        at = args.index("-c") + 1 if _hook.by_install and "-c" in args else 0
        if at and "forkserver import main" in args[at]:
            args = [*args[:at], f"exec({_hook.BOOT_CODE!r}, {{}}); {args[at]}", *args[at + 1 :]]
        return stock(path, args, passfds)

    module.util.spawnv_passfds = spawnv_passfds


_PATCHES: dict[str, Callable[[Any, Shim, _Calls], None]] = {
    "resource_tracker": _patch_tracker,
    "shared_memory": _patch_shared_memory,
    "synchronize": _patch_semaphores,
    "spawn": _patch_spawn,
    "forkserver": _patch_forkserver,
}


def patch(module: ModuleType) -> None:
    apply = _PATCHES.get(module.__name__.rpartition(".")[2])
    try:
        if apply is not None:
            apply(module, shim, _calls)
    except (AttributeError, TypeError) as failure:
        cause = f"the internals of {module.__name__} are not recognised ({failure})"
        if shim.started:
            _hook.leave_stock_in_place(cause)
        else:
            shim.give_up(cause)


def _before_fork() -> None:
    caller = sys._getframe().f_back
    name = caller.f_globals.get("__name__", "") if caller else ""
    if name != "subprocess":  # Its child is about to exec.
        shim.before_fork(starts_worker=name.endswith(".popen_fork"))


os.register_at_fork(before=_before_fork, after_in_child=shim.after_fork_in_child)
