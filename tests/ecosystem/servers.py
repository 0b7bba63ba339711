"""What the tests of real servers share. Its methods are for tests that are `in_namespaces`."""

import ctypes
import os
import pwd
import shutil
import subprocess
from pathlib import Path

from tests.support import BUILD, ROOT, SHM, Case

RECIPES = ROOT / "docs/recipes"
NOBODY = pwd.getpwnam("nobody")
AS_NOBODY = ["setpriv", f"--reuid={NOBODY.pw_uid}", f"--regid={NOBODY.pw_gid}", "--clear-groups"]
# All that a user namespace allows: the same user, under nobody's number.
LIKE_NOBODY = ["unshare", f"--map-user={NOBODY.pw_uid}", f"--map-group={NOBODY.pw_gid}"]
_NEW_HOSTNAME, _NEW_NETWORK = 0x04000000, 0x40000000


def objects():
    """The names in /dev/shm, but for the trackers' state."""
    return {path.name for path in SHM.iterdir() if not path.name.startswith(".shmwarden-")}


class ServerCase(Case):
    def isolate(self):
        """Leaves only a loopback network, and installs shmwarden where any user can run it."""
        self.assertEqual(os.getppid(), 1, "this test must be in_namespaces")
        if ctypes.CDLL(None, use_errno=True).unshare(_NEW_HOSTNAME | _NEW_NETWORK) != 0:
            raise OSError(ctypes.get_errno(), "cannot make a network namespace")
        self.env["PATH"] = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
        self.command("ip", "link", "set", "lo", "up")

        os.umask(0o022)
        for part in ("bin", "lib", "python"):
            shutil.copytree(
                BUILD / part, self.dir / "prefix" / part, ignore=shutil.ignore_patterns("*test*")
            )
        self.command("chmod", "-R", "a+rX", self.dir)
        self.command("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/usr/local/bin")
        Path("/usr/local/bin/shmwarden").symlink_to(self.dir / "prefix/bin/shmwarden")

    def server(self, log, *words, **options):
        """Starts a process whose output goes to that file of the test's directory."""
        with (self.dir / log).open("a") as file:
            return self.background(*words, stdout=file, stderr=subprocess.STDOUT, **options)
