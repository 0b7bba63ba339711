"""A segment that can be created or attached to without a race."""

from __future__ import annotations

import ctypes
import mmap
import operator
import os

from . import _library, _upgrade
from ._library import Wire, check, encode, lib, lifetime_number
from ._shim import shim

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ._ownership import Lifetime

_upgrade.complete(_library)
_OPENINGS = {True: Wire.CREATE, False: Wire.ATTACH, None: Wire.CREATE_OR_ATTACH}


class SharedMemory:
    """POSIX shared memory, removed when its creator dies.

    `create=True` creates, `False` attaches, and `None` does whichever is needed; `created` says
    which happened. A new segment appears at its full size with its pages reserved, so a full
    /dev/shm is an OSError here and not a SIGBUS later. An attach fails if the segment is smaller
    than `size`. Leaving a `with` block closes the segment and does not unlink it. It pickles as an
    attach.
    """

    def __init__(
        self,
        name: str | None = None,
        create: bool | None = False,
        size: int = 0,
        *,
        lifetime: Lifetime | None = None,
    ) -> None:
        size = operator.index(size)
        if not 0 <= size < 2**63:
            raise ValueError(f"size must be from 0 to 2**63 - 1, not {size}")
        if name is None and create is not None and not create:
            raise ValueError("to attach, give the segment's name")
        self.name: str = f"psm_{os.urandom(8).hex()}" if name is None else name.lstrip("/")
        self._encoded = encode(self.name)

        options = shim.claim(Wire.SHM)
        if lifetime is not None:
            options = Wire.ENDS_AT_EXEC | lifetime_number(lifetime) << Wire.LIFETIME_SHIFT
        created = ctypes.c_int()
        opening = _OPENINGS[None if create is None else bool(create)]
        fd = check(
            lib.shmwarden_hook_segment(
                self._encoded, opening, ctypes.c_uint64(size), options, ctypes.byref(created)
            )
        )
        self._remove = _library.segment_remover(self._encoded, fd)
        self.created: bool = bool(created.value)
        self._attached = not self.created
        try:
            self._map(fd, size)
        except BaseException:
            if self.created:
                self.unlink()
            self._release()
            raise
        finally:
            os.close(fd)

    def _map(self, fd: int, wanted: int) -> None:
        self.size: int = os.fstat(fd).st_size
        if self.size < max(wanted, 1):
            raise ValueError(f"{self.name!r} has {self.size} bytes, not {max(wanted, 1)} or more")
        self._mmap = mmap.mmap(fd, self.size)
        self.buf: memoryview = memoryview(self._mmap)

    def _release(self) -> None:
        if self._attached:
            self._attached = False
            lib.shmwarden_hook_send(Wire.UNREGISTER, Wire.SHM, self._encoded, Wire.HOLD_ONLY)

    def close(self) -> None:
        """Unmaps it here. The segment stays until it is unlinked or its lifetime ends."""
        self.buf.release()
        self._mmap.close()
        self._release()

    def unlink(self) -> None:
        """Removes the name now. A successor under the same name is left alone."""
        self._remove()
        self._attached = False

    def __enter__(self) -> SharedMemory:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, False, self.size)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, size={self.size}, created={self.created})"
