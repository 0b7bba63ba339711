"""Has a frozen program carry the library, the tracker, and the modules that load by name."""

import os

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))

# Each part finds the next beside it, so they keep their places.
binaries = [
    (os.path.join(_PACKAGE, "libshmwarden.so"), "shmwarden"),
    (os.path.join(_PACKAGE, "bin", "shmwarden"), os.path.join("shmwarden", "bin")),
]
hiddenimports = [
    *(f"shmwarden.{name}" for name in ("_hook", "_locks", "_ownership", "_shared_memory")),
    "multiprocessing.resource_tracker",
]
