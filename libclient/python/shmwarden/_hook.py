"""Has each module that uses a resource tracker patched when it is imported, and not before."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_PACKAGES = ("multiprocessing", "multiprocess", "billiard")
_TRACKERS = ("resource_tracker", "semaphore_tracker")
_MODULES = (*_TRACKERS, "shared_memory", "synchronize", "spawn", "popen_fork", "forkserver")

armed = False
_has_failed = False


def _is_wanted(name: str) -> bool:
    # It needs no patch, but with the shim loaded its tensors go with this Python's job.
    if name == "torch.multiprocessing":
        return True
    package, _, leaf = name.rpartition(".")
    return leaf in _MODULES and (package in _PACKAGES or package.endswith("loky.backend"))


def _load_patches() -> "Any":
    """None if they cannot be loaded, which is said once."""
    global _has_failed
    if _has_failed:
        return None
    try:
        from . import _cpython
    except Exception as failure:
        _has_failed = True
        message = f"shmwarden: warning: using the stock resource tracker: {failure}"
        try:  # noqa: SIM105 (contextlib would be one more import)
            print(message, file=sys.stderr or sys.__stderr__, flush=True)
        except Exception:
            pass
        return None
    return _cpython


def _patch(module: "ModuleType") -> None:
    if patches := _load_patches():
        patches.patch(module)


class _PatchingLoader:
    def __init__(self, spec: "ModuleSpec") -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "ModuleType") -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        _patch(module)


class _Finder:
    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if not _is_wanted(name):
            return None
        # Only those after this one: another wrapping finder may be asking on behalf of itself.
        finders: list[Any] = list(sys.meta_path)
        for finder in finders[finders.index(self) + 1 :]:
            spec: Any = getattr(finder, "find_spec", lambda *_: None)(name, path, target)
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _PatchingLoader(spec)
                return spec  # type: ignore[no-any-return]
        return None


def _show_presence() -> None:
    """Otherwise `run --fail-on-leak` warns that it could see nothing."""
    try:  # noqa: SIM105
        os.unlink(os.environ["SHMWARDEN_BLIND_MARK"])
    except (KeyError, OSError):
        pass


def arm() -> bool:
    global armed
    if not armed and os.environ.get("SHMWARDEN") != "0":
        armed = True
        _show_presence()
        sys.meta_path.insert(0, _Finder())
        for name, module in list(sys.modules.items()):
            if module is not None and _is_wanted(name):
                _patch(module)
    return armed


def install() -> bool:
    was_armed = armed
    patches = _load_patches() if arm() else None
    if patches is None:
        return False
    patches.by_install |= not was_armed
    __import__("multiprocessing.resource_tracker")
    return bool(patches.shim.start())
