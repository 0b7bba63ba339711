"""Shared memory, semaphores and lock files that are removed when their creator dies."""

# This file runs at the start of every interpreter under `shmwarden run`, so it imports nothing.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._locks import Holder, Lock, Pick, pick
    from ._ownership import Resource, adopt, keep, resources, track, transfer
    from ._shared_memory import SharedMemory
    from ._stage import stage

__all__ = [
    "Holder",
    "Lock",
    "Pick",
    "Resource",
    "SharedMemory",
    "adopt",
    "install",
    "keep",
    "pick",
    "resources",
    "stage",
    "track",
    "transfer",
]

_HOMES = {
    "_locks": ("Holder", "Lock", "Pick", "pick"),
    "_ownership": ("Resource", "adopt", "keep", "resources", "track", "transfer"),
    "_shared_memory": ("SharedMemory",),
    "_stage": ("stage",),
}


def install() -> bool:
    """Takes the place of multiprocessing's resource tracker, here and in this program's workers.

    Returns whether it has. With SHMWARDEN=0 it does nothing. If it cannot start, it warns once and
    leaves the stock tracker in place.
    """
    from . import _hook

    return _hook.install()


def _import_on_first_use(name: str) -> object:
    if name == "__version__":
        from ._library import version

        return version()
    for home, names in _HOMES.items():
        if name in names:
            value = globals()[name] = getattr(__import__(home, globals(), level=1), name)
            return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


if not TYPE_CHECKING:
    __getattr__ = _import_on_first_use
