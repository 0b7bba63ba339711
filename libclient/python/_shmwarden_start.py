"""What shmwarden.pth does, for the interpreters that run shmwarden.start in its place."""

import os


def start() -> None:
    # Every program of the environment comes here, so nothing more is imported unasked.
    if os.environ.get("SHMWARDEN") == "1":
        from shmwarden import _hook

        _hook.arm()
