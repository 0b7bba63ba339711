"""libshmwarden's C interface. The numbers are those of its headers."""

from __future__ import annotations

import ctypes
import errno
import os

_PATH = os.path.join(os.path.dirname(os.path.abspath(__file__)), "libshmwarden.so")
lib = ctypes.CDLL(_PATH)
# For calls that as a rule take less time than to let go of the GIL and get it back.
quick = ctypes.PyDLL(_PATH)
lib.shmwarden_last_error.restype = ctypes.c_char_p
lib.shmwarden_version.restype = ctypes.c_char_p

KINDS = {"shm": 1, "sem": 2, "file": 3, "dir": 4, "sysv-shm": 5, "sysv-sem": 6}
LIFETIMES = {"creator": 1, "job": 2, "last-user": 3}


class Wire:
    SHM, SEM, FILE, DIR = 1, 2, 3, 4
    REGISTER, UNREGISTER, FORGET, SHARE, COUNT_DOWN = 3, 4, 5, 6, 7
    FOLLOWS_FORK, ENDS_AT_EXEC, COUNTED, EXPECTED, OR_ATTACH, HOLD_ONLY = 2, 4, 8, 16, 32, 64
    LIFETIME_SHIFT = 16
    AS_ATTACHER = 1 << 24


def version() -> str:
    return str(lib.shmwarden_version().decode())


def last_error() -> str:
    return str(lib.shmwarden_last_error().decode(errors="replace"))


def check(result: int) -> int:
    if result == -errno.EINVAL:
        raise ValueError(last_error())
    if result < 0:
        raise OSError(-result, last_error())
    return result


def encode(name: str | bytes | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(name)
    if b"\0" in encoded:
        raise ValueError(f"the name {name!r} has a NUL byte")
    return encoded


def c_int(value: int, what: str) -> int:
    """ctypes would cut a large number short, and pass a string as a pointer."""
    if not isinstance(value, int):
        raise TypeError(f"{what} must be an int, not {type(value).__name__}")
    if not -(2**31) <= value < 2**31:
        raise ValueError(f"{what} is out of range: {value}")
    return value


def number_of(word: str, numbers: dict[str, int], what: str) -> int:
    if word not in numbers:
        raise ValueError(f"unknown {what} {word!r}; use one of {', '.join(numbers)}")
    return numbers[word]


def lifetime_number(lifetime: str | None) -> int:
    return 0 if lifetime is None else number_of(lifetime, LIFETIMES, "lifetime")
