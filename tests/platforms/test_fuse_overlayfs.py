"""fuse-overlayfs gives a new file the inode and the file handle of one that has just gone.

The tests' directories must be on it, through TMPDIR.
"""

import os
import signal

from tests.support import SHMWARDEN, Case

ROUNDS = 100
LOCK = "import shmwarden; lock = shmwarden.Lock('gpu')"


class FuseOverlayfs(Case):
    def setUp(self):
        super().setUp()
        kind = self.command("findmnt", "--noheadings", "--output=FSTYPE", "--target", ".").stdout
        self.assertEqual(kind, "fuse.fuse-overlayfs\n")
        # Beside a container's files, the state is on a tmpfs.
        self.env["SHMWARDEN_DIR"] = f"/dev/shm/{self.name('state')}"

    def kill(self, process):
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()

    def owner_of(self, kind, path):
        owner = self.background("cat")
        self.cli("track", kind, path, "--pid", owner.pid)
        return owner

    def assert_successors_are_spared(self, kind, create, remove):
        path = self.dir / "name"
        for _ in range(ROUNDS):
            create(path)
            owner = self.owner_of(kind, path)
            remove(path)
            create(path)
            self.kill(owner)
            self.assert_stays(path)
            remove(path)

    def test_a_file_that_has_taken_a_tracked_ones_name_is_spared(self):
        self.assert_successors_are_spared("file", lambda path: path.touch(), os.unlink)

    def test_so_is_a_directory(self):
        self.assert_successors_are_spared("dir", os.mkdir, os.rmdir)

    def test_a_lock_is_spared_when_its_last_holder_exits(self):
        holder = self.program(LOCK)
        for _ in range(ROUNDS):
            earlier = self.program(LOCK).do("lock.acquire(); lock.release()")
            holder.do("lock.acquire()")
            earlier.finish()
            self.assert_stays(self.dir / "gpu.0")
            holder.do("lock.release()")

    def test_a_lock_is_spared_when_it_passes_from_one_command_to_the_next(self):
        def contender():
            return self.background(SHMWARDEN, "lock", "gpu", "--", "sh", "-c", "echo in; read _")

        holder = contender()
        self.assertEqual(holder.stdout.readline(), "in\n")
        for turn in range(ROUNDS):
            waiter = contender()
            self.kill(holder) if turn % 2 else holder.communicate("\n")
            self.assertEqual(waiter.stdout.readline(), "in\n")
            self.assert_stays(self.dir / "gpu.0")
            holder = waiter

    def test_a_lock_is_spared_by_a_holder_whose_own_file_was_removed(self):
        holder = self.program(LOCK)
        for turn in range(ROUNDS):
            earlier = self.program(LOCK).do("lock.acquire()")
            (self.dir / "gpu.0").unlink()
            holder.do("lock.acquire()")
            if turn % 3 == 0:
                earlier.do("lock.release()")
            earlier.kill() if turn % 3 == 1 else earlier.finish()
            self.assert_stays(self.dir / "gpu.0")
            holder.do("lock.release()")
            self.assertFalse((self.dir / "gpu.0").exists())
