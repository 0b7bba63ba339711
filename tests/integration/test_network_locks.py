"""NFS refuses an exclusive flock on a file that is open only for reading. A library stands in."""

import fcntl
import os
import shutil

from tests.support import BUILD, Case, until

POWERLESS = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


class LikeNfs(Case):
    def setUp(self):
        super().setUp()
        self.env["LD_PRELOAD"] = str(BUILD / "lib/libnfs_locks.so")
        # One that a client starts would not get the library.
        self.serve(prefix=POWERLESS)

    def assert_waits_for_its_lock(self, kind, tracked, path, operation, mode=0o600):
        owner = self.background("cat")
        with path.open("w+") as file:
            path.chmod(mode)
            fcntl.flock(file, operation)
            self.cli("track", kind, tracked, "--pid", owner.pid)
            owner.kill(), owner.wait()
            self.assert_stays(path)
            self.assertEqual(self.listed(tracked)["reason"], "it is locked")
        self.assert_goes(tracked)

    def test_a_file_stays_while_it_is_locked(self):
        for operation in (fcntl.LOCK_EX, fcntl.LOCK_SH):
            for mode in (0o600, 0o400):
                path = self.dir / "file"
                self.assert_waits_for_its_lock("file", path, path, operation, mode)

    def test_so_does_a_directory_with_such_a_file(self):
        (self.dir / "scratch").mkdir()
        path = self.dir / "scratch/lock"
        self.assert_waits_for_its_lock("dir", path.parent, path, fcntl.LOCK_EX)

    def test_the_other_files_of_that_directory_are_not_touched_meanwhile(self):
        (self.dir / "scratch").mkdir()
        others = {self.dir / "scratch/read-only": 0o444, self.dir / "scratch/program": 0o755}
        for path, mode in others.items():
            shutil.copy("/bin/cat", path), path.chmod(mode)
        changed = [path.stat().st_ctime_ns for path in others]
        self.background(self.dir / "scratch/program")
        owner = self.background("cat")
        with open(self.dir / "scratch/zz-lock", "w+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            self.cli("track", "dir", self.dir / "scratch", "--pid", owner.pid)
            owner.kill(), owner.wait()
            self.assert_stays(self.dir / "scratch")
            self.assertEqual([path.stat().st_ctime_ns for path in others], changed)
        self.assert_goes(self.dir / "scratch")

    def test_a_job_whose_file_is_there_ends(self):
        main = self.program().do("pool = mp.get_context('spawn').Pool(1)")
        main.do(f"pool.apply(make, [{self.name()!r}])")
        self.assert_stays(self.name())
        main.kill(group=True)
        self.assert_goes(self.name())
        until(lambda: not self.job_files(), "the job's file to go")
