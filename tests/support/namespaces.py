"""Runs a test in namespaces of its own, where it may fill, wipe or clean /dev/shm."""

import functools
import os
import subprocess
import sys

from .case import ROOT, SHM

NEW_CONTAINER = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
_ENTER = [*NEW_CONTAINER, "--ipc", *(["--map-root-user"] if os.geteuid() else [])]
_INSIDE = "TEST_IS_IN_NAMESPACES"
# Pid 1 must reap, so the test runs as the child of a shell.
_MOUNT = 'mount -t tmpfs -o "mode=1777,size=$0" tmpfs /dev/shm && "$@"; exit $?'


@functools.cache
def _refusal():
    tried = subprocess.run([*_ENTER, "sh", "-c", _MOUNT, "1m", "true"], capture_output=True)
    return tried.stderr.decode().strip() if tried.returncode else None


def in_namespaces(shm_size="256m", timeout=300):
    """The test gets an empty /dev/shm of that size, which also holds the tracker's state."""

    def decorate(test):
        @functools.wraps(test)
        def run(self):
            if os.environ.get(_INSIDE):
                self.env["SHMWARDEN_DIR"] = "/dev/shm/.shmwarden-test"
                return test(self)
            if _refusal():
                self.skipTest(f"namespaces are forbidden here: {_refusal()}")
            unittest = [sys.executable, "-m", "unittest", self.id()]
            done = subprocess.run(
                [*_ENTER, "sh", "-c", _MOUNT, shm_size, *unittest],
                cwd=ROOT,
                env={**os.environ, _INSIDE: "1"},
                capture_output=True,
                text=True,
                timeout=timeout,
            )
            print(done.stdout, end="")
            self.assertEqual(done.returncode, 0, done.stderr)
            self.assertNotIn("skipped", done.stderr)

        return run

    return decorate


def leave_inodes(spare):
    """Leaves room for that many more files on the /dev/shm that the test has mounted."""
    assert os.environ.get(_INSIDE), "this /dev/shm is not the test's own"
    room = os.statvfs(SHM)
    remount = f"remount,nr_inodes={room.f_files - room.f_ffree + spare}"
    subprocess.run(["mount", "--options-mode=ignore", "-o", remount, SHM], check=True)
