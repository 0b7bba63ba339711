"""Has each module that uses a resource tracker patched when it is imported, and not before."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_PACKAGES = ("multiprocessing", "multiprocess")
_MODULES = ("resource_tracker", "shared_memory", "synchronize", "spawn", "popen_fork", "forkserver")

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

armed = False
by_install = False
_warned: "set[str]" = set()


def warn_once(topic: str, message: str) -> None:
    """Not through `warnings`, which the program may have told to raise."""
    if topic not in _warned:
        _warned.add(topic)
        try:  # noqa: SIM105 (contextlib would be one more import)
            print(f"shmwarden: warning: {message}", file=sys.stderr or sys.__stderr__, flush=True)
        except Exception:
            pass


def leave_stock_in_place(cause: object) -> None:
    warn_once("start", f"using the stock resource tracker: {cause}")


def _is_wanted(name: str) -> bool:
    package, _, leaf = name.rpartition(".")
    return leaf in _MODULES and (package in _PACKAGES or package.endswith("loky.backend"))


def _patch(module: "ModuleType") -> None:
    try:
        from . import _cpython
    except Exception as failure:
        leave_stock_in_place(failure)
    else:
        _cpython.patch(module)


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


def arm() -> bool:
    global armed
    if not armed and os.environ.get("SHMWARDEN") != "0":
        armed = True
        sys.meta_path.insert(0, _Finder())
        for name, module in list(sys.modules.items()):
            if module is not None and _is_wanted(name):
                _patch(module)
    return armed


def install() -> bool:
    global by_install
    by_install = by_install or not armed
    if not arm():
        return False
    __import__("multiprocessing.resource_tracker")
    shim = sys.modules.get("shmwarden._shim")
    return shim is not None and bool(shim.shim.start())
