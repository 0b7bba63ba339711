"""Switches the shim on or off for a whole environment. `shmwarden` runs this file as a script."""

from __future__ import annotations

import os
import site
import sys
import sysconfig

FILE_NAME = "shmwarden-enabled.pth"


def places() -> list[str]:
    user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    return [os.path.join(place, FILE_NAME) for place in [sysconfig.get_path("purelib"), *user]]


def enable() -> None:
    from shmwarden._cpython import BOOT_CODE

    line = f"import os; os.environ.get('SHMWARDEN') == '0' or exec({BOOT_CODE!a}, {{}})\n"
    failure = None
    for path in places():
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "w", encoding="ascii") as file:
                file.write(line)
        except OSError as error:
            failure = failure or error
        else:
            print(f"on for {sys.executable}, through {path}")
            return
    sys.exit(f"shmwarden: {failure}; use a virtual environment, or `shmwarden run`")


def disable() -> None:
    for path in filter(os.path.exists, places()):
        try:
            os.unlink(path)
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
