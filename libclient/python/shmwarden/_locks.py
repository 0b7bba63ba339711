"""Lock files that a holder's death releases, and picking the least-used of several choices."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import logging
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any, Generic, NamedTuple, TypeVar, Union, overload

from ._library import c_int, check, encode, last_error, lib

_LONG_WAIT = 10.0
_T = TypeVar("_T")
_Taker = tuple[int, int]


class Holder(NamedTuple):
    slot: int
    pid: int | None  # None if the file has no stamp.
    alive: bool | None  # None where that cannot be told from here.
    host: str
    command: str
    description: str


class _CHolder(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int) for name in ("slot", "pid", "alive")] + [
        (name, ctypes.c_char_p) for name in ("host", "command", "description")
    ]


class _CPickOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("choices", ctypes.POINTER(ctypes.c_char_p)),
        ("choice_count", ctypes.c_size_t),
        ("variable", ctypes.c_char_p),
        ("prefix", ctypes.c_char_p),
        ("max_users", ctypes.c_int),
        ("count", ctypes.c_int),
    )


_EachHolder = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(_CHolder), ctypes.c_void_p)


class Lock(contextlib.ContextDecorator):
    """At most `slots` holders at once, through the files PATH.0 to PATH.(slots-1).

    It is a context manager and a decorator; those raise TimeoutError after `timeout` seconds.
    Each acquire takes one more slot, so one Lock can serve many threads, and is not reentrant.
    """

    def __init__(
        self, path: str | os.PathLike[str], slots: int = 1, timeout: float | None = None
    ) -> None:
        if c_int(slots, "slots") < 1:
            raise ValueError(f"a lock needs 1 or more slots, not {slots}")
        if not os.fspath(path):
            raise ValueError("the lock's path is empty")
        self.path = os.path.join(os.getcwd(), path) if not os.path.isabs(path) else os.fspath(path)
        self.slots = slots
        self.timeout = timeout
        self._held: list[tuple[_Taker, int, ctypes.c_void_p]] = []

    def acquire(self, blocking: bool = True, timeout: float | None = None) -> bool:
        """Takes a slot. False if none came free in time."""
        handle = ctypes.c_void_p()
        try:
            slot = self._wait(lib.shmwarden_lock_acquire, blocking, timeout, ctypes.byref(handle))
        except BaseException:
            if handle:  # Ctrl-C came just after the slot did.
                lib.shmwarden_lock_release(handle)
            raise
        if slot is not None:
            self._held.append((_taker(), slot, handle))
        return slot is not None

    def release(self) -> None:
        """Gives back the slot that this task or thread took last, or else another's."""
        entry = self._latest()
        if entry is None:
            raise RuntimeError(f"the lock {self.path!r} is not held")
        self._held.remove(entry)
        _release(entry[2])

    def wait(self, timeout: float | None = None) -> bool:
        """Waits until a slot is free, without taking it."""
        return self._wait(lib.shmwarden_lock_wait, True, timeout) is not None

    def holders(self) -> list[Holder]:
        found: list[Holder] = []

        def add(pointer: Any, _: object) -> int:
            row = pointer.contents
            texts = (os.fsdecode(text) for text in (row.host, row.command, row.description))
            found.append(Holder(row.slot, row.pid or None, bool(row.alive) or None, *texts))
            return 0

        check(lib.shmwarden_lock_holders(encode(self.path), self.slots, _EachHolder(add), None))
        return found

    @property
    def slot(self) -> int | None:
        """The number of the slot that `release` would give back."""
        entry = self._latest()
        return entry[1] if entry else None

    def _latest(self) -> tuple[_Taker, int, ctypes.c_void_p] | None:
        held, taker = list(self._held), _taker()
        of_thread = [entry for entry in held if entry[0][0] == taker[0]]
        own = [entry for entry in of_thread if entry[0] == taker] or of_thread or held
        return own[-1] if own else None

    def _wait(
        self, call: Callable[..., int], blocking: bool, timeout: float | None, *rest: object
    ) -> int | None:
        result = _wait(
            lambda milliseconds: call(encode(self.path), self.slots, milliseconds, *rest),
            0 if not blocking else self.timeout if timeout is None else timeout,
            self._tell_of_doubtful_holders,
        )
        return None if result == -errno.ETIMEDOUT else check(result)

    def _tell_of_doubtful_holders(self) -> bool:
        """To wait for a live holder is normal. Any other may need a person to step in."""
        doubtful = [holder.description for holder in self.holders() if not holder.alive]
        if doubtful:
            logging.getLogger("shmwarden").warning("still waiting: %s", ". ".join(doubtful))
        return bool(doubtful)

    def __enter__(self) -> Lock:
        if not self.acquire():
            raise TimeoutError(errno.ETIMEDOUT, last_error())
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, self.slots, self.timeout)


class Pick(Generic[_T]):
    """A choice that is held until `release`, or until this process dies."""

    def __init__(self, choice: _T, handle: ctypes.c_void_p) -> None:
        self.choice = choice
        self._handles = [handle]

    def release(self) -> None:
        with contextlib.suppress(IndexError):
            _release(self._handles.pop())

    def __enter__(self) -> _T:
        return self.choice

    def __exit__(self, *_: object) -> None:
        self.release()

    def __str__(self) -> str:
        return str(self.choice)


_Prefix = Union[str, "os.PathLike[str]", None]


@overload
def pick(
    choices: Iterable[_T],
    prefix: _Prefix = None,
    *,
    max: int | None = None,
    timeout: float | None = None,
    env: str | None = None,
) -> Pick[_T]: ...
@overload
def pick(
    choices: None = None,
    prefix: _Prefix = None,
    *,
    max: int | None = None,
    timeout: float | None = None,
    env: str | None = None,
) -> Pick[str]: ...
@overload
def pick(
    choices: Iterable[Any] | None = None,
    prefix: _Prefix = None,
    *,
    count: int,
    max: int | None = None,
    timeout: float | None = None,
    env: str | None = None,
) -> Pick[list[Any]]: ...
def pick(
    choices: Iterable[Any] | None = None,
    prefix: _Prefix = None,
    *,
    count: int | None = None,
    max: int | None = None,
    timeout: float | None = None,
    env: str | None = None,
) -> Pick[Any]:
    """Holds the choice that has the fewest users, counted as files PREFIX + CHOICE + ".N".

    With `max` it waits for one that has fewer users than that, and raises TimeoutError after
    `timeout` seconds. With `count` it holds a list of so many. Without `choices` they are the
    strings that the variable `env` (CUDA_VISIBLE_DEVICES) lists, or else the machine's GPUs. With
    both, a choice that the variable does not list gets a warning. The variable is only read.
    """
    if isinstance(choices, (str, bytes)):
        raise TypeError("give the choices as a list, not as one string")
    listed = None if choices is None else list(choices)
    names = (ctypes.c_char_p * len(listed or ()))(*(encode(str(one)) for one in listed or ()))
    where = None if prefix is None else encode(prefix)
    handle = ctypes.c_void_p()
    if listed is not None and (count, max, env) == (None, None, None):
        # A program that runs through an upgrade can have a library with only this call.
        index = lib.shmwarden_pick(names, ctypes.c_size_t(len(names)), where, ctypes.byref(handle))
        return Pick(listed[check(index)], handle)
    options = _CPickOptions(
        struct_size=ctypes.sizeof(_CPickOptions),
        choices=None if listed is None else names,
        choice_count=len(names),
        variable=None if env is None else encode(env),
        prefix=where,
        max_users=_above_zero(max, "max"),
        count=_above_zero(count, "count"),
    )
    try:
        call, wanted = lib.shmwarden_pick_with, ctypes.byref(options)
        check(_wait(lambda milliseconds: call(wanted, milliseconds, ctypes.byref(handle)), timeout))
        held = [name if listed is None else listed[index] for index, name in _choices_of(handle)]
    except BaseException:
        if handle:  # Ctrl-C came just after the choice did.
            lib.shmwarden_lock_release(handle)
        raise
    return Pick(held[0] if count is None else held, handle)


def _taker() -> _Taker:
    """This thread, and its asyncio task if it is in one."""
    task = None
    if asyncio := sys.modules.get("asyncio"):
        # Another thread may still be importing it.
        with contextlib.suppress(RuntimeError, AttributeError):
            task = asyncio.current_task()
    return threading.get_ident(), id(task)


def _above_zero(value: int | None, what: str) -> int:
    if value is not None and c_int(value, what) < 1:
        raise ValueError(f"{what} must be 1 or more, not {value}")
    return value or 0


def _choices_of(handle: ctypes.c_void_p) -> list[tuple[int, str]]:
    lib.shmwarden_lock_choice.restype = ctypes.c_char_p
    held: list[tuple[int, str]] = []
    index = ctypes.c_int()
    while name := lib.shmwarden_lock_choice(
        handle, ctypes.c_size_t(len(held)), ctypes.byref(index)
    ):
        held.append((index.value, os.fsdecode(name)))
    return held


def _wait(
    call: Callable[[ctypes.c_int64], int],
    timeout: float | None,
    tell: Callable[[], bool] = lambda: True,
) -> int:
    """Calls again after each signal. A long wait calls `tell`, until that has said something."""
    patience = math.inf if timeout is None or timeout < 0 else timeout
    started, told = time.monotonic(), False
    while True:
        left = max(started + patience - time.monotonic(), 0)
        result = call(ctypes.c_int64(math.ceil(min(left, _LONG_WAIT) * 1000)))
        is_over = result == -errno.ETIMEDOUT and left <= _LONG_WAIT
        if is_over or result not in (-errno.ETIMEDOUT, -errno.EINTR):
            return result
        if not told and time.monotonic() - started >= _LONG_WAIT:
            told = tell()


def _release(handle: ctypes.c_void_p) -> None:
    result = lib.shmwarden_lock_release(handle)
    if result == -errno.ENOENT:  # The work is done, and an exception would not undo the overlap.
        logging.getLogger("shmwarden").warning("%s", last_error())
    else:
        check(result)
