"""libshmwarden's C interface. The library itself says what its numbers are."""

from __future__ import annotations

import ctypes
import errno
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_PATH = os.path.join(os.path.dirname(os.path.abspath(__file__)), "libshmwarden.so")
lib = ctypes.CDLL(_PATH)
lib.shmwarden_last_error.restype = ctypes.c_char_p
lib.shmwarden_version.restype = ctypes.c_char_p
lib.shmwarden_hook_numbers.restype = ctypes.c_char_p


def _read_numbers() -> dict[str, dict[str, int]]:
    groups: dict[str, dict[str, int]] = {}
    for line in lib.shmwarden_hook_numbers().decode().splitlines():
        group, name, number = line.split()
        groups.setdefault(group, {})[name] = int(number)
    return groups


_NUMBERS = _read_numbers()
KINDS, LIFETIMES, _CONSTANTS = _NUMBERS["kind"], _NUMBERS["lifetime"], _NUMBERS["constant"]


class Wire:
    SHM = KINDS["shm"]
    CREATE = _CONSTANTS["CREATE"]
    ATTACH = _CONSTANTS["ATTACH"]
    CREATE_OR_ATTACH = _CONSTANTS["CREATE_OR_ATTACH"]
    UNREGISTER = _CONSTANTS["UNREGISTER"]
    ENDS_AT_EXEC = _CONSTANTS["ENDS_AT_EXEC"]
    HOLD_ONLY = _CONSTANTS["HOLD_ONLY"]
    LIFETIME_SHIFT = _CONSTANTS["LIFETIME_SHIFT"]
    IDENTITY_BYTES = _CONSTANTS["IDENTITY_BYTES"]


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


def segment_remover(name: bytes, fd: int) -> Callable[[], object]:
    """What removes that name, so long as it stands for the segment that is open as `fd` now."""
    identity = ctypes.create_string_buffer(Wire.IDENTITY_BYTES)
    lib.shmwarden_hook_identify(fd, identity)
    return lambda: check(lib.shmwarden_hook_remove_segment(name, identity))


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
