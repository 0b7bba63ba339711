"""This build, installed over release 0.1 while that one's programs and tracker run."""

import sys

from tests.support import BUILD, ROOT, SHM, SHMWARDEN, Case, ProgramError, until

OLD_BUILD = ROOT / "build/release-0.1/build"


class Upgrade(Case):
    def setUp(self):
        super().setUp()
        self.shmwarden = self.dir / "prefix/bin/shmwarden"
        self.put_in_place(OLD_BUILD)

    def put_in_place(self, build):
        self.command("cmake", "--install", build, "--prefix", self.dir / "prefix")

    def installed(self, *flags):
        return self.program(run=None, prefix=[self.shmwarden, "run", *flags, "--"])

    def tracker_version(self):
        return self.query("status").get("version")

    def test_old_programs_go_on_under_the_new_tracker(self):
        old = self.installed().do(f"make({self.name('a')!r}); make({self.name('kept')!r})")
        native = self.installed("--native").do(f"open('/dev/shm/{self.name('n')}', 'x')")
        self.assertEqual(self.tracker_version(), "0.1.0")

        self.put_in_place(BUILD)
        new = self.installed().do(f"make({self.name('b')!r})")
        until(lambda: self.tracker_version() != "0.1.0", "the new tracker")
        old.do(f"make({self.name('c')!r})")
        old.do(f"resource_tracker.unregister('/{self.name('kept')}', 'shared_memory')")
        for suffix in "abcn":
            self.assert_stays(self.name(suffix))

        old.kill(), native.kill()
        for suffix in "acn":
            self.assert_goes(self.name(suffix))
        self.assert_stays(self.name("kept")), self.assert_stays(self.name("b"))
        new.kill()
        self.assert_goes(self.name("b"))

    def test_old_and_new_locks_exclude_each_other(self):
        hold = ["lock", "gpu", "--", "sh", "-c", "echo held; read line"]
        for first, second in [(self.shmwarden, SHMWARDEN), (SHMWARDEN, self.shmwarden)]:
            holder = self.background(first, *hold)
            self.assertEqual(holder.stdout.readline(), "held\n")
            busy = self.command(second, "lock", "--timeout", "0.2", "gpu", "true", check=False)
            self.assertEqual(busy.returncode, 75)
            holder.kill()
            self.command(second, "lock", "gpu", "true")

    def test_an_old_lock_leaves_a_slot_to_a_killed_commands_child(self):
        holder = self.background(SHMWARDEN, "lock", "gpu", "sh", "-c", "(echo held; cat); :")
        holder.stdout.readline(), holder.kill(), holder.wait()
        busy = self.command(self.shmwarden, "lock", "--timeout", "0.3", "gpu", "true", check=False)
        self.assertEqual(busy.returncode, 75)
        holder.stdin.close()
        self.command(self.shmwarden, "lock", "gpu", "true")

    def test_an_old_program_that_comes_later_does_not_draw_new_ones_away(self):
        new = self.holder()
        socket = self.query("status")["socket"]
        old = self.installed().do(f"make({self.name('b')!r})")
        self.assertEqual(self.query("status")["socket"], socket)
        until(lambda: len(self.query("ls")) == 2, "both to be listed")
        old.kill(), new.kill()
        self.assert_goes(self.name("a")), self.assert_goes(self.name("b"))

    def test_an_old_program_can_first_use_the_api_after_the_upgrade(self):
        old = self.installed().do(f"import shmwarden; make({self.name('a')!r})")
        self.put_in_place(BUILD)
        create = f"shmwarden.SharedMemory({self.name('b')!r}, True, 64)"
        old.do(f"first = {create}; first.unlink(); second = {create}")
        with self.assertRaisesRegex(ProgramError, "has been replaced"):
            old.do("first.unlink()")
        old.do("with shmwarden.Lock('lock'): assert shmwarden.resources()")
        old.kill()
        self.assert_goes(self.name("a")), self.assert_goes(self.name("b"))

    def test_an_old_program_can_first_import_multiprocessing_after_the_upgrade(self):
        script = f"""
import sys, shmwarden
shmwarden.SharedMemory({self.name("a")!r}, True, 64)
print(flush=True); input()
from multiprocessing import resource_tracker, shared_memory
shared_memory.SharedMemory({self.name("b")!r}, True, 64)
print(shmwarden.install(), resource_tracker._resource_tracker._pid, flush=True); input()
"""
        old = self.background(self.shmwarden, "run", "--", sys.executable, "-c", script)
        old.stdout.readline()
        self.put_in_place(BUILD)
        print(file=old.stdin, flush=True)
        self.assertEqual(old.stdout.readline(), "True None\n")
        self.assert_stays(self.name("a")), self.assert_stays(self.name("b"))
        old.kill()
        self.assert_goes(self.name("a")), self.assert_goes(self.name("b"))

    def test_an_object_that_had_two_owners_outlives_the_first(self):
        name = self.segment()
        first, second = (self.program(run=None).do("") for _ in range(2))
        self.command(self.shmwarden, "track", "shm", name, "--pid", first.pid)
        self.command(self.shmwarden, "track", "file", SHM / name, "--pid", second.pid)
        self.put_in_place(BUILD)
        self.command(self.shmwarden, "sweep")
        second.kill()
        self.assert_stays(name)
        first.kill()
        self.assert_goes(name)
