"""For a program that runs through an upgrade from release 0.1.

Our modules are imported when they are first used. So a program can have loaded the old `_library`
and its libshmwarden, and then import a module of this release that expects more of them.

The numbers and the unlink here are that release's, and are frozen with it. This module is needed
for as long as an upgrade straight from 0.1 is supported.
"""

from __future__ import annotations

import errno
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def complete(library: Any) -> None:
    """Adds what release 0.1's `_library` lacks, in that release's way."""
    if hasattr(library, "segment_remover"):
        return
    wire = library.Wire
    wire.CREATE, wire.ATTACH, wire.CREATE_OR_ATTACH = range(3)

    def segment_remover(name: bytes, fd: int) -> Callable[[], object]:
        path, facts = b"/dev/shm/" + name, os.fstat(fd)

        def remove() -> None:
            if not os.path.samestat(os.lstat(path), facts):
                raise FileNotFoundError(errno.ENOENT, "the segment has been replaced", name)
            os.unlink(path)
            library.lib.shmwarden_hook_send(wire.UNREGISTER, wire.SHM, name, wire.HOLD_ONLY)

        return remove

    library.segment_remover = segment_remover
