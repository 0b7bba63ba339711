"""For the tests in which root looks after other users. All of them are `in_namespaces`."""

import contextlib
import json
import os
from pathlib import Path

from .case import SHM, Case

ALICE, BOB = 2001, 2002
SYSTEM_PYTHON = "/usr/bin/python3"
MIB = 1 << 20
OUTSIDER = """
import ctypes
c = ctypes.CDLL(None, use_errno=True)
c.mmap.restype = c.shmat.restype = ctypes.c_void_p
def fill(name, size=4096):
    fd = os.open(os.path.join("/dev/shm", name), os.O_CREAT | os.O_RDWR)
    os.posix_fallocate(fd, 0, size)
    return fd
def put(name, size=4096):
    os.close(fill(name, size))
def hoard(name, size):
    fd = fill(name, size)
    os.unlink("/dev/shm/" + name)
    return fd
def map_and_close(fd):
    c.mmap(None, ctypes.c_size_t(os.fstat(fd).st_size), 3, 1, fd, ctypes.c_long(0))
    os.close(fd)
"""


def as_user(uid):
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"] if uid else []


class UsersCase(Case):
    def begin(self):
        """Root knows only the usual state directories, which here are the test's own."""
        self.assertEqual(os.getppid(), 1, "this test must be in_namespaces")
        del self.env["SHMWARDEN_DIR"]
        self.installed = self.install()

    def ask(self, uid, *words, **options):
        return self.command(*as_user(uid), self.installed, *words, **options)

    def answer(self, uid, *words):
        return json.loads(self.ask(uid, *words, "--json").stdout)

    def outsider(self, uid, prefix=(), env=None):
        """A program of that user's that shmwarden has not wrapped."""
        prefix = [*prefix, *as_user(uid)]
        return self.program(OUTSIDER, run=None, prefix=prefix, python=SYSTEM_PYTHON, env=env)

    def wrapped(self, uid, *flags, prefix=(), env=None):
        prefix = [*prefix, *as_user(uid), self.installed, "run", *flags, "--"]
        return self.program(OUTSIDER, run=None, prefix=prefix, python=SYSTEM_PYTHON, env=env)

    def trackers_of(self, uid):
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                is_tracker = b"serve\0--detached\0" in (entry / "cmdline").read_bytes()
                found += [int(entry.name)] if is_tracker and entry.stat().st_uid == uid else []
        return found

    def scope_of(self, uid):
        return next((SHM / f".shmwarden-{uid}").glob("*/jobs")).parent
