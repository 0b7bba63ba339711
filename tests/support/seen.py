"""For the tests of objects that no program registers."""

from pathlib import Path

from .case import SHM

RAW = """
import ctypes, os
c = ctypes.CDLL(None, use_errno=True)
def raw(name):
    os.close(c.shm_open(b"/" + name.encode(), os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o600))
"""


def names():
    return sorted(path.name for path in SHM.glob("[!.]*"))


def system_v_objects():
    tables = [Path("/proc/sysvipc", kind).read_text() for kind in ("shm", "sem", "msg")]
    return [row for table in tables for row in table.splitlines()[1:]]
