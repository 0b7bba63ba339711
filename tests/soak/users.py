"""Those who still need an object when its maker has been killed."""

import ctypes
import fcntl
import mmap
import os
import signal

from tests.support import is_running, until

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_void_p
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
_libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]


class Peer:
    """A hold by the soak's own process, which is not wrapped and which no tracker knows."""

    def __init__(self, path, way):
        self.path, self.role = path, f"held by a peer: {way}"
        self._descriptor, self._address = os.open(path, os.O_RDWR), None
        if way == "flock":
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        if way == "fcntl":
            fcntl.lockf(self._descriptor, fcntl.LOCK_EX)
        if way == "mapped":
            # Python's own mmap would keep a descriptor open.
            self._address = _libc.mmap(
                None, mmap.PAGESIZE, mmap.PROT_READ, mmap.MAP_SHARED, self._descriptor, 0
            )
            assert self._address != ctypes.c_void_p(-1).value, os.strerror(ctypes.get_errno())
            os.close(self._descriptor)

    def let_go(self):
        if self._address:
            _libc.munmap(self._address, mmap.PAGESIZE)
        else:
            os.close(self._descriptor)


class Daemon:
    """A victim's fork that never speaks to the tracker, and has its segment open nowhere."""

    def __init__(self, path, pid, closes):
        self.path, self._pid = path, pid
        self.role = "left to a daemon" + (" without descriptors" if closes else "")

    def let_go(self):
        os.kill(self._pid, signal.SIGKILL)
        until(lambda: not is_running(self._pid), "a daemon to die")
