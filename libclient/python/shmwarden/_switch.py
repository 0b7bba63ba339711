"""Switches the shim on or off for a whole environment. `shmwarden` runs this file as a script."""

from __future__ import annotations

import contextlib
import glob
import os
import site
import sys
import sysconfig

PTH_FILE = "shmwarden-enabled.pth"
# From Python 3.15 on this takes the place of that file's import line (PEP 829). It can only name a
# function, so a module goes with it.
START_FILE = "shmwarden-enabled.start"
MODULE = "_shmwarden_enabled"


def places() -> list[str]:
    user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    return [sysconfig.get_path("purelib"), *user]


def files_to_write() -> dict[str, str]:
    """The module comes before the file that names it, since an interpreter may start meanwhile."""
    from shmwarden._cpython import BOOT_CODE

    boot = f"os.environ.get('SHMWARDEN') == '0' or exec({BOOT_CODE!a}, {{}})\n"
    files = {
        f"{MODULE}.py": f"import os\n\n\ndef start():\n    {boot}",
        START_FILE: f"{MODULE}:start\n",
    }
    return {PTH_FILE: f"import os; {boot}", **(files if sys.version_info >= (3, 15) else {})}


def write_whole(path: str, text: str) -> None:
    draft = f"{path}.{os.getpid()}.tmp"
    try:
        with open(draft, "w", encoding="ascii") as file:
            file.write(text)
        os.replace(draft, path)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(draft)


def remove_from(place: str, *patterns: str) -> None:
    for pattern in patterns:
        for path in glob.glob(os.path.join(glob.escape(place), pattern)):
            os.unlink(path)


def enable() -> None:
    files = files_to_write()
    failure = None
    for place in places():
        try:
            os.makedirs(place, exist_ok=True)
            for name, text in files.items():
                write_whole(path := os.path.join(place, name), text)
            # The module may have had the same size and time, with another path in it.
            remove_from(place, f"__pycache__/{MODULE}.*.pyc")
        except OSError as error:
            failure = failure or error
        else:
            print(f"on for {sys.executable}, through {path}")
            return
    sys.exit(f"shmwarden: {failure}; use a virtual environment, or `shmwarden run`")


def disable() -> None:
    for place in places():
        try:
            remove_from(place, PTH_FILE, START_FILE, f"{MODULE}.py", f"__pycache__/{MODULE}.*.pyc")
        except OSError as error:
            sys.exit(f"shmwarden: {error}; ask its owner, or set SHMWARDEN=0")
    print(f"off for {sys.executable}")


def state() -> None:
    """One line for `shmwarden doctor`. A warning on stderr says what is wrong."""
    was_on = getattr(sys.modules.get("shmwarden._hook"), "armed", False)
    from shmwarden import _hook

    if _hook.arm():
        for name in ("shared_memory", "synchronize", "forkserver"):
            __import__(f"multiprocessing.{name}")
    print("on" if was_on else "off", f"in {sys.executable} ({sys.version.split()[0]})")


if __name__ == "__main__":
    if sys.version_info < (3, 9):  # noqa: UP036
        sys.exit(f"shmwarden: {sys.executable} is older than Python 3.9")
    # The directory above the package may be a shared one, so nothing else is loaded from it.
    sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    __import__("shmwarden")
    del sys.path[0]
    {"enable": enable, "disable": disable, "state": state}[sys.argv[1]]()
