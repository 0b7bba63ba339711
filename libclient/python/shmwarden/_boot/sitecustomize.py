"""`shmwarden run` puts this directory first on PYTHONPATH. Even Python 2 must parse it."""

import os
import sys


def _load_shmwarden(here):  # type: (str) -> None
    sys.path.insert(0, os.path.dirname(os.path.dirname(here)))
    try:
        from shmwarden import _hook
    finally:
        del sys.path[0]
    _hook.arm()


def _load_users_own():  # type: () -> None
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as failure:
        if getattr(failure, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


_here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if entry != _here]
try:
    if sys.version_info >= (3, 9):  # noqa: UP036
        _load_shmwarden(_here)
finally:
    _load_users_own()
