"""`shmwarden stage`."""

import fcntl
import os
import signal
import stat
import subprocess
import unittest
from pathlib import Path

from tests.support import (
    NEW_CONTAINER,
    SHM,
    SHMWARDEN,
    Case,
    in_namespaces,
    is_running,
    leave_inodes,
    needs_root,
    until,
)
from tests.support.program import PATIENCE
from tests.support.users import ALICE, BOB, MIB, UsersCase, as_user

from .test_container_recipe import init_of

HOLD = ["sh", "-c", "echo held; read line"]


class _Staging(Case):
    def setUp(self):
        super().setUp()
        self.source, self.room = self.dir / "source", self.dir / "room"
        (self.source / "inner").mkdir(parents=True), self.room.mkdir()
        (self.source / "inner/a").write_text("one")
        self.place = self.room / "copy"

    def words(self, *command, flags=()):
        return [SHMWARDEN, "stage", *flags, self.source, self.place, "--", *command]

    def stage(self, *command, flags=(), **options):
        return self.command(*self.words(*command, flags=flags), **options)

    def hold(self, prefix=(), **options):
        job = self.background(*prefix, *self.words(*HOLD, flags=["--quiet"]), **options)
        self.assertEqual(job.stdout.readline(), "held\n")
        return job

    def read(self, **options):
        return self.stage("cat", self.place / "inner/a", check=False, **options)

    def end(self, job):
        job.communicate("\n", PATIENCE)
        self.assertEqual(job.returncode, 0)

    def kill_with_keeper(self, job):
        with open(f"/proc/{job.pid}/task/{job.pid}/children") as children:
            self.signal([int(children.read())], signal.SIGKILL)
        job.wait(PATIENCE)

    def assert_room_empties(self):
        until(lambda: not os.listdir(self.room), "all to go")

    def pause_in_copy(self):
        """A job that has made its draft, and is stuck on the line that announces its copy."""
        full, stderr = os.pipe2(os.O_NONBLOCK)
        self.addCleanup(os.close, full)
        with self.assertRaises(BlockingIOError):
            while True:
                os.write(stderr, b"." * 4096)
        os.set_blocking(stderr, True)
        job = self.background(*self.words("cat", self.place / "inner/a"), stderr=stderr)
        os.close(stderr)
        until(lambda: list(self.room.glob("*.record")), "the copy to begin")
        return job, lambda: os.read(full, 1 << 20)


class Sharing(_Staging):
    def test_jobs_that_start_together_share_one_copy_that_appears_whole(self):
        first, go_on = self.pause_in_copy()
        words = self.words("diff", "-r", self.source, self.place)
        others = [self.background(*words, stderr=subprocess.PIPE) for _ in range(5)]
        for job in others:
            self.assertIn("waiting for process", job.stderr.readline())
        self.assertFalse(self.place.exists())
        go_on()
        self.assertEqual(first.communicate(timeout=PATIENCE)[0], "one")
        for job in others:
            self.assertNotIn("copying", job.communicate(timeout=PATIENCE)[1])
            self.assertEqual(job.returncode, 0)
        self.assertFalse(self.place.exists())
        self.assert_room_empties()

    def test_the_copy_goes_with_the_last_job_however_each_ends(self):
        def kill(job):
            job.kill(), job.wait()

        for end_first in (self.end, kill, self.kill_with_keeper):
            for end_last in (self.end, kill, self.kill_with_keeper):
                first, last = self.hold(), self.hold()
                end_first(first)
                self.assert_stays(self.place / "inner/a")
                end_last(last)
                self.assert_room_empties()

    def test_it_stays_for_what_the_command_has_left_running(self):
        code = "import subprocess as s; print(s.Popen(['sleep', '600'], stdout=-3, stderr=-3).pid)"
        child = int(self.stage("python3", "-c", code).stdout)
        self.addCleanup(lambda: is_running(child) and self.signal([child], signal.SIGKILL))
        self.assert_stays(self.place / "inner/a")
        self.signal([child], signal.SIGKILL)
        self.assert_room_empties()

    def test_a_kill_during_the_copy_leaves_nothing(self):
        job, _ = self.pause_in_copy()
        job.kill()
        self.assert_room_empties()

    def test_a_waiting_job_takes_over_even_if_the_tracker_is_killed_too(self):
        first, _ = self.pause_in_copy()
        second = self.background(*self.words("cat", self.place / "inner/a"), stderr=subprocess.PIPE)
        self.assertIn("waiting", second.stderr.readline())
        self.kill_trackers(first.pid)
        self.assertEqual(second.communicate(timeout=PATIENCE)[0], "one")
        self.assert_room_empties()

    def test_a_tracker_of_another_state_directory_spares_it_too(self):
        elsewhere = {"SHMWARDEN_DIR": str(self.dir / "state/other")}
        self.cli("sweep")
        first, second = self.hold(), self.hold(env=elsewhere)
        os.killpg(first.pid, signal.SIGKILL)
        self.assert_stays(self.place / "inner/a")
        self.end(second)
        self.assertFalse(self.place.exists())
        self.assert_room_empties()

    def test_a_copy_that_is_kept_stays_and_serves_and_is_not_replaced(self):
        job = self.hold()
        self.cli("keep", self.place)
        self.end(job)
        self.assert_stays(self.place / "inner/a")
        self.assertEqual((self.read().stdout, self.read().stderr), ("one", ""))
        (self.source / "inner/a").write_text("two")
        self.assertIn("an older copy that is kept", self.read().stderr)
        self.assertEqual((self.place / "inner/a").read_text(), "one")
        self.cli("clean", "--older-than", "0", "--yes", self.place)
        self.assertEqual(self.read().stdout, "two")
        self.assert_room_empties()

    def test_a_keep_holds_against_the_trackers_of_the_other_jobs(self):
        elsewhere = {"SHMWARDEN_DIR": str(self.dir / "state/other")}
        self.cli("sweep")
        for kept, is_killed in [(".", False), (".", True), ("inner/a", False), ("inner/a", True)]:
            first, last = self.hold(), self.hold(env=elsewhere)
            self.cli("keep", self.place / kept), self.end(first)
            self.kill_with_keeper(last) if is_killed else self.end(last)
            until(lambda: not list(self.room.glob("*.record")), "the other tracker to act")
            self.cli("sweep", env=elsewhere)
            self.assertEqual((self.place / "inner/a").read_text(), "one")
            self.command("rm", "-r", self.place)

    def test_a_file_that_a_run_keeps_is_not_removed_with_it(self):
        write = self.words("sh", "-c", f"echo > {self.place}/inner/1.ckpt")
        self.cli("run", "--keep", "**/*.ckpt", "--", *write)
        self.assert_stays(self.place / "inner/1.ckpt")

    def test_a_copy_that_killed_jobs_have_left_is_not_used_again(self):
        job = self.hold()
        (self.place / "inner/a").write_text("damaged")
        self.signal(self.trackers(), signal.SIGSTOP)
        self.kill_with_keeper(job)
        lock = os.open(self.place, os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_EX), os.close(lock)
        self.kill_trackers()
        self.assertEqual(self.read(env={"SHMWARDEN_DIR": f"{self.dir}/state/other"}).stdout, "one")

    def test_a_kept_file_in_it_is_not_removed(self):
        result = self.place / "result"
        self.stage("sh", "-c", f"echo > {result}; {SHMWARDEN} keep {result}")
        self.assert_stays(result)


class Refusals(_Staging):
    def test_what_it_did_not_make_is_never_used_or_removed(self):
        for make, remove in [
            (self.place.mkdir, self.place.rmdir),
            (self.place.touch, self.place.unlink),
            (lambda: self.place.symlink_to("nowhere"), self.place.unlink),
        ]:
            make()
            self.assertIn("choose another place", self.read().stderr)
            self.cli("sweep"), remove()
        self.assertEqual(os.listdir(self.room), [])

    def test_nor_is_what_has_taken_the_place_of_its_copy(self):
        job = self.hold()
        self.command("rm", "-r", self.place), self.place.mkdir(), (self.place / "mine").touch()
        self.assertIn("choose another place", self.read().stderr)
        self.end(job)
        self.assert_stays(self.place / "mine")

    def test_nor_what_appears_there_during_the_copy(self):
        job, go_on = self.pause_in_copy()
        self.place.mkdir(), go_on()
        self.assertEqual(job.wait(PATIENCE), 1)
        self.cli("sweep")
        self.assertEqual((os.listdir(self.room), os.listdir(self.place)), (["copy"], []))

    def test_a_changed_source_is_never_served_stale(self):
        old, file = self.hold(), self.source / "inner/a"
        before = file.stat()
        file.write_text("two"), os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        refused = self.read()
        self.assertEqual((refused.returncode, refused.stdout), (75, ""))
        words = self.words("cat", self.place / "inner/a", flags=["--timeout", "60"])
        patient = self.background(*words, stderr=subprocess.PIPE)
        self.assertIn("before it changed", patient.stderr.readline())
        self.assertEqual((self.place / "inner/a").read_text(), "one")
        self.end(old)
        self.assertEqual(patient.communicate(timeout=PATIENCE)[0], "two")

    def test_nor_is_another_source_with_the_same_names_sizes_and_times(self):
        def make_twins():
            twins = [self.dir / "v1", self.dir / "v2"]
            for twin in twins:
                twin.unlink(missing_ok=True)
            # Python's own open would look at the file, which makes the kernel use a finer clock.
            self.command("sh", "-c", "echo 1 > v1; echo 2 > v2")
            return len({(twin.stat().st_ctime_ns, twin.stat().st_mtime_ns) for twin in twins}) == 1

        until(make_twins, "two writes within one tick of the clock")
        self.source = self.dir / "v1"
        self.hold()
        self.source = self.dir / "v2"
        self.assertEqual(self.stage("true", check=False).returncode, 75)

    def test_a_timeout_also_ends_the_wait_for_a_job_that_copies(self):
        self.pause_in_copy()
        late = self.read(flags=["--timeout", "0"])
        self.assertEqual(late.returncode, 75)
        self.assertIn("still at work", late.stderr)

    def test_a_source_that_changes_during_the_copy_is_copied_again(self):
        job, go_on = self.pause_in_copy()
        (self.source / "inner/a").write_text("longer"), go_on()
        stdout, _ = job.communicate(timeout=PATIENCE)
        self.assertEqual((job.returncode, stdout), (0, "longer"))

    def test_bad_paths_name_their_cause(self):
        (self.dir / "loop").mkdir(), (self.dir / "loop/up").symlink_to(self.dir / "loop")
        (self.dir / "back").mkdir(), (self.dir / "back/room").symlink_to(self.room)
        for source, place, said in [
            ("missing", self.place, "cannot read 'missing'"),
            (self.source, self.source / "inner/copy", "one in the other"),
            (self.source / "inner", self.source, "one in the other"),
            (self.source, self.room / "no/copy", "No such file"),
            (self.source, self.room / "..", "a name of its own"),
            ("/dev/null", self.place, "neither a file nor a directory"),
            ("loop", self.place, "would have no end"),
            ("back", self.place, "leads to where the copy would be"),
        ]:
            self.assertIn(said, self.cli("stage", source, place, "true", check=False).stderr)
        self.assertEqual(os.listdir(self.room), [])

    @in_namespaces("8m")
    def test_what_cannot_fit_is_refused_with_the_sizes_before_any_copy(self):
        self.place = SHM / "copy"
        with (self.source / "holes").open("w") as file:
            file.truncate(100 * MIB)
        (self.source / "big").write_bytes(b"x" * 5 * MIB)
        os.link(self.source / "big", self.source / "again")
        self.assertEqual(self.read().stdout, "one")
        (self.source / "more").write_bytes(b"x" * 5 * MIB)
        self.assertRegex(self.read().stderr, r"^[^\n]*needs 10.0 MiB.* free of 8.0 MiB")
        (self.source / "more").unlink()
        for number in range(100):
            (self.source / str(number)).touch()
        leave_inodes(50)
        self.assertRegex(self.read().stderr, r"^[^\n]*inodes")
        self.assertEqual(list(SHM.glob("*stage*")), [])

    @unittest.skipUnless("0::/" in Path("/proc/self/cgroup").read_text(), "there is no cgroup v2")
    @in_namespaces()
    def test_so_is_what_would_get_the_job_killed_at_its_memory_limit(self):
        self.place = SHM / "copy"
        self.command("mount", "-t", "tmpfs", "tmpfs", "/sys/fs/cgroup")
        Path("/sys/fs/cgroup/memory.max").write_text(f"{2 * MIB}\n")
        Path("/sys/fs/cgroup/memory.swap.max").write_text("0\n")
        self.assertEqual(self.read().stdout, "one")
        (self.source / "big").write_bytes(b"x" * 3 * MIB)
        self.assertRegex(self.read().stderr, "needs 3.0 MiB.*memory limit of 2.0 MiB")


class Contents(_Staging):
    def test_links_modes_and_times_come_along(self):
        (self.dir / "blob").write_text("outside")
        (self.source / "inner/out").symlink_to("../../blob")
        (self.source / "in").symlink_to("inner/a")
        (self.source / "whole").symlink_to(self.source / "inner")
        (self.source / "nowhere").symlink_to("/no/such/file")
        (self.source / os.fsdecode(b"odd\xff\n")).write_text("")
        os.mkfifo(self.source / "fifo")
        (self.source / "inner/a").chmod(0o555), os.utime(self.source / "inner/a", (5, 1000))
        job = self.hold(stderr=subprocess.PIPE)
        self.assertIn("left out", job.stderr.readline())
        self.assertEqual(set(os.listdir(self.source)) - set(os.listdir(self.place)), {"fifo"})
        links = {path.name for path in self.place.rglob("*") if path.is_symlink()}
        self.assertEqual(links, {"in", "nowhere"})
        self.assertEqual((self.place / "whole/out").read_text(), "outside")
        facts = (self.place / "in").stat()
        self.assertEqual((stat.S_IMODE(facts.st_mode), facts.st_mtime), (0o555, 1000))
        self.assertEqual(stat.S_IMODE(self.place.stat().st_mode), 0o700)
        self.end(job)
        self.assertEqual((self.dir / "blob").read_text(), "outside")
        self.assertEqual((self.source / "inner/a").read_text(), "one")

    def test_one_file_can_be_staged_and_run(self):
        self.source = self.dir / "tool"
        self.source.write_text("#!/bin/sh\necho ran; exit 3\n"), self.source.chmod(0o755)
        done = self.stage(self.place, check=False)
        self.assertEqual((done.returncode, done.stdout), (3, "ran\n"))
        self.assertIn("copying", done.stderr)
        self.assertEqual(os.listdir(self.room), [])


class Neighbours(_Staging, UsersCase):
    @in_namespaces()
    def test_a_killed_container_takes_no_copy_from_another(self):
        self.place = SHM / "copy"
        container, job = self.hold(NEW_CONTAINER), self.hold()
        self.signal([init_of(container)], signal.SIGKILL), container.wait()
        self.assert_stays(self.place / "inner/a")
        self.cli("clean", "--older-than", "0", "--yes", "*", ".*")
        self.assertEqual(self.read().stdout, "one")
        self.end(job)
        self.assertFalse(self.place.exists())
        until(lambda: not list(SHM.glob("*stage*")), "its record to go")

    @needs_root
    @in_namespaces()
    def test_another_users_copy_is_refused(self):
        self.begin()
        words = ["stage", "--quiet", self.source, SHM / "copy", "--"]
        self.background(*as_user(ALICE), self.installed, *words, *HOLD).stdout.readline()
        for uid in (BOB, 0):
            refused = self.ask(uid, *words, "true", check=False)
            self.assertIn(f"belongs to uid {ALICE}", refused.stderr)
        self.assertTrue((SHM / "copy/inner/a").exists())
