"""Makes looks hang, as they do when a file system's server has gone. For tests `in_namespaces`."""

import ctypes
import os
import unittest

needs_fuse = unittest.skipUnless(
    os.geteuid() == 0 and os.access("/dev/fuse", os.R_OK | os.W_OK), "it takes root and /dev/fuse"
)
_DETACH = 2


def mount_dead_file_system(case, point):
    """It is FUSE, with a server that never reads."""
    point.mkdir()
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other"
    libc = ctypes.CDLL(None)
    case.assertEqual(libc.mount(b"dead", bytes(point), b"fuse", 0, options.encode()), 0)
    case.addCleanup(libc.umount2, bytes(point), _DETACH)
    case.addCleanup(os.close, device)


def hang_looks_at(case, pid):
    """A process that is stuck with the lock on its memory has this effect. Which calls keep that
    lock differs between kernels, so a FIFO stands in for it, in the test's own /proc."""
    os.mkfifo(fifo := case.dir / "never", 0o644)
    for leaf in ("cmdline", "environ", "maps"):
        case.command("mount", "--bind", fifo, f"/proc/{pid}/{leaf}")
        case.addCleanup(case.command, "umount", "--lazy", f"/proc/{pid}/{leaf}")
