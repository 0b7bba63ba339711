"""Objects of every kind, made through the C interface."""

import ctypes
import os
import secrets
import subprocess
from pathlib import Path

from .case import SHM
from .program import until

KINDS = ["shm", "sem", "file", "dir", "sysv-shm", "sysv-sem", "mq", "sysv-msg"]
_libc = ctypes.CDLL(None)

DEFINITIONS = """
    import ctypes, shmwarden
    from shmwarden._library import KINDS, check, lib, lifetime_number

    def open_object(kind, name, opening, lifetime=None):
        handle = ctypes.c_void_p()
        size = ctypes.c_uint64(0 if opening == 1 else 8)
        check(lib.shmwarden_open(KINDS[kind], name.encode(), opening, size,
                                 lifetime_number(lifetime), ctypes.byref(handle)))
        return handle

    def create(kind, name, lifetime=None):
        return open_object(kind, name, 0, lifetime)

    def attach(kind, name):
        return open_object(kind, name, 1)
"""


class Object:
    """A fresh name of that kind. Whatever has it at the end of the test is removed."""

    def __init__(self, case, kind):
        self.kind = kind
        if kind.startswith("sysv"):
            self.name = f"0x{secrets.randbelow(2**30) + 2**30:08x}"
            self._ipcrm = ["ipcrm", {"shm": "-M", "sem": "-S", "msg": "-Q"}[kind[-3:]], self.name]
            case.addCleanup(subprocess.run, self._ipcrm, capture_output=True)
        elif kind == "mq":
            self.name = f"/{case.name(secrets.token_hex(3))}"
            case.addCleanup(self.remove)
        else:
            leaf = case.name(secrets.token_hex(3))
            self.name = f"/{leaf}" if kind in ("shm", "sem") else str(case.dir / leaf)
            self.path = {"shm": SHM / leaf, "sem": SHM / f"sem.{leaf}"}.get(kind, Path(self.name))
        self.arguments = f"{kind!r}, {self.name!r}"

    def exists(self):
        if self.kind == "mq":
            queue = _libc.mq_open(self.name.encode(), os.O_RDONLY)
            return queue >= 0 and _libc.mq_close(queue) == 0
        if not self.kind.startswith("sysv"):
            return os.path.lexists(self.path)
        rows = Path("/proc/sysvipc", self.kind[-3:]).read_text().splitlines()[1:]
        return any(int(row.split()[0]) == int(self.name, 16) for row in rows)

    def remove(self):
        if self.kind.startswith("sysv"):
            subprocess.run(self._ipcrm, check=True)
        elif self.kind == "mq":
            _libc.mq_unlink(self.name.encode())
        else:
            self.path.rmdir() if self.kind == "dir" else self.path.unlink()

    def await_removal(self):
        until(lambda: not self.exists(), f"{self.kind} {self.name} to go")
