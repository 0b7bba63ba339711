"""What `clean` takes beyond the catalogue's names, and what it says of the rest."""

import os
import time

from tests.support import SHM, SHMWARDEN, Case, in_namespaces, until
from tests.support.seen import names, system_v_objects
from tests.support.users import OUTSIDER

NOW = ("--older-than", "0")


class Leftovers(Case):
    @in_namespaces()
    def test_it_takes_what_a_run_has_left_once_that_run_has_ended(self):
        self.cli("run", "--keep", "kept", "--", "touch", SHM / "left", SHM / "kept")
        self.program().do("os.system('touch /dev/shm/staged')")
        (SHM / "unseen").touch()
        until(lambda: self.listed("left")["state"] == "left", "the run's end")
        self.assertIn("Spared as too young", self.cli("clean", "-y").stdout)
        self.cli("clean", *NOW, "-y")
        self.assertEqual(names(), ["kept", "staged", "unseen"])

    @in_namespaces()
    def test_it_leaves_what_a_run_has_made_of_the_users_own_data(self):
        for path in (SHM / "edited", SHM / "packed", SHM / "unpacked", self.dir / "moved"):
            path.write_text("1")
        script = """
            mv moved /dev/shm; cd /dev/shm
            sed -i s/1/2/ edited; gzip packed; gunzip unpacked.gz
            echo 1 >saved; "$0" keep saved; echo 2 >draft; mv draft saved; echo 1 >scratch
        """
        self.command("gzip", SHM / "unpacked")
        self.cli("run", "--", "sh", "-ec", script, SHMWARDEN)
        until(lambda: self.listed("scratch")["state"] == "left", "the run's end")
        self.cli("clean", *NOW, "-y")
        self.assertEqual(names(), ["edited", "moved", "packed.gz", "saved", "unpacked"])

    @in_namespaces()
    def test_a_copy_with_old_times_is_not_taken_for_old(self):
        (self.dir / "weights").write_text("1")
        os.utime(self.dir / "weights", (0, 0))
        self.cli("run", "--", "cp", "-p", "weights", SHM)
        (SHM / "psm_read").write_text("1")
        os.utime(SHM / "psm_read", (time.time(), 0))
        until(lambda: self.listed("weights")["state"] == "left", "the run's end")
        self.assertIn("too young (see --older-than): 2", self.cli("clean", "-y").stdout)

    @in_namespaces()
    def test_it_takes_a_system_v_segment_that_nobody_can_still_want(self):
        def outsider(code):
            return self.program(OUTSIDER, run=None).do(code)

        outsider("for key in (0, 1, 2, 3, 5): c.shmget(key, 4096, 0o1600)").kill()
        outsider("c.shmat(c.shmget(2, 0, 0), None, 0)")
        outsider("c.shmdt(ctypes.c_void_p(c.shmat(c.shmget(3, 0, 0), None, 0)))")
        owner = outsider("c.shmget(4, 4096, 0o1600)")
        self.cli("track", "sysv-shm", "5", "--pid", owner.pid)
        self.assertEqual(self.query("clean", "-y"), [])
        self.assertEqual(self.query("clean", *NOW, "-y", "*"), [])
        self.assertEqual([row["name"] for row in self.query("clean", *NOW, "0x*")], ["0x00000001"])
        self.cli("clean", *NOW, "-y")
        self.assertEqual(sorted(row.split()[0] for row in system_v_objects()), list("2345"))

    @in_namespaces()
    def test_it_says_why_it_spared_each(self):
        self.program().do("make('psm_owned')")
        self.program(OUTSIDER, run=None).do("fill('psm_open'); put('mine')")
        said = self.cli("clean", *NOW).stdout
        for reason, name in [
            ("open or mapped", "psm_open"),
            ("an owner", "psm_owned"),
            ("not temporary", "mine"),
        ]:
            self.assertRegex(said, rf"Spared .*{reason}.*: 1 \(4.0 KiB\), '/{name}'")
