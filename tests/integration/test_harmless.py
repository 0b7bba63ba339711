"""The tracker and its state must never be what goes wrong for a program."""

import os
import select
import signal
import time
from pathlib import Path

from tests.support import BIN, NEW_CONTAINER, SHM, SHMWARDEN, Case, in_namespaces, until
from tests.support.program import PATIENCE

PAGE = 4096


def bytes_in(directory):
    return sum(path.lstat().st_blocks * 512 for path in Path(directory).rglob("*"))


class SmallState(Case):
    @in_namespaces("64m")
    def test_a_small_client_takes_one_page(self):
        self.holder("first")
        before = bytes_in(self.scope() / "journals") + bytes_in(self.scope() / "jobs")
        self.holder()
        self.program(run=["--native"]).do("open('/dev/shm/b', 'x')")
        after = bytes_in(self.scope() / "journals") + bytes_in(self.scope() / "jobs")
        self.assertEqual(after - before, 2 * PAGE)

    def test_a_name_that_does_not_fit_that_page_is_tracked(self):
        deep = self.dir.joinpath(*["d" * 200] * 16)
        deep.mkdir(parents=True)
        program = self.program(run=["--files", deep / "*"]).do(f"open('{deep}/a', 'x')")
        program.kill()
        self.assert_goes(deep / "a")

    @in_namespaces("16m")
    def test_a_stopped_tracker_does_not_let_journals_fill_the_disk(self):
        parent = self.program()
        self.cli("sweep")
        scope = self.scope()
        self.signal(self.trackers(), signal.SIGSTOP)
        parent.do("""for number in range(20):
            if os.fork() == 0:
                for _ in range(2000): consume(make())
                os._exit(0)
            assert os.wait()[1] == 0""")
        self.assertLessEqual(bytes_in(scope / "journals"), 1 << 20)

    @in_namespaces("64m")
    def test_trackers_do_not_linger_in_a_crowd_of_scopes(self):
        for _ in range(12):
            self.command("unshare", "--ipc", SHMWARDEN, "sweep")
        until(lambda: len(self.trackers()) <= 8, "the later trackers to exit")

    def test_rows_follow_the_objects_that_exist(self):
        producer = self.program().do(f"kept = make({self.name()!r})")
        producer.do("""for _ in range(30):
            for name in [make() for _ in range(1000)]: os.unlink('/dev/shm/' + name)""")
        self.assertLess(self.query("status")["resources"], 10_000)
        until(lambda: self.query("status")["resources"] == 1, "the rows to go")


class Waiting(Case):
    def test_a_new_worker_does_not_wait_for_a_tracker_that_has_long_stood_still(self):
        self.cli("sweep")
        lock = self.scope() / "tracker.lock"
        self.signal(self.trackers(), signal.SIGSTOP)
        until(lambda: time.time() - lock.stat().st_atime > 2, "the tracker's sign to age")
        # Each look for an answer is a poll of 20 ms, and a full wait would take 75 of them.
        worker = self.program().do("import resource; before = resource.getrusage(0).ru_nvcsw")
        worker.do(f"make({self.name()!r})")
        self.assertLess(worker.eval("resource.getrusage(0).ru_nvcsw - before"), 20)
        worker.kill()
        self.signal(self.trackers(), signal.SIGCONT)
        self.assert_goes(self.name())


class Reapers(Case):
    def reaped(self, who, *prefix):
        reaper = self.background(*prefix, BIN / "reaper", who, self.name())
        self.assertTrue(select.select([reaper.stdout], [], [], PATIENCE)[0], "its wait hangs")
        return reaper, int(reaper.stdout.readline())

    def test_a_subreaper_never_sees_the_tracker_that_it_starts(self):
        reaper, count = self.reaped("self")
        self.assertEqual(count, 1)
        self.assert_stays(self.name())
        reaper.kill()
        self.assert_goes(self.name())

    @in_namespaces()
    def test_nor_does_pid_1(self):
        self.assertEqual(self.reaped("self", *NEW_CONTAINER)[1], 1)
        self.assert_stays(self.name())

    def test_a_tracker_that_a_child_has_started_ends_the_wait(self):
        for way in ("child", "polling"):
            self.reaped(way)
            self.assertFalse((SHM / self.name()).exists())


class HardPlaces(Case):
    def test_a_journal_that_is_cut_does_not_kill_its_writer(self):
        program = self.holder()
        tracker = self.tracker()
        for size in (0, PAGE):
            program.do("for _ in range(100): consume(make())")
            for journal in (self.scope() / "journals").iterdir():
                os.truncate(journal, size)
            program.do(f"make({self.name(size)!r})")
        program.kill()
        self.assert_goes(self.name(PAGE))
        self.assertEqual(self.listed(self.name())["doubt"], "record-lost")
        self.assertEqual(self.tracker(), tracker)

    def test_a_low_limit_on_file_size_does_not_kill_a_native_program(self):
        self.cli("sweep")
        for limit in (0, 1000, 5000):
            script = f"touch {SHM / self.name()}; echo done"
            words = ["prlimit", f"--fsize={limit}", SHMWARDEN, "run", "--native", "--"]
            self.assertEqual(self.command(*words, "sh", "-c", script).stdout, "done\n")
            self.assert_goes(self.name())

    def test_with_no_thread_to_be_had_the_tracker_does_the_work_itself(self):
        # Each thread would get a stack of this size.
        self.command("prlimit", f"--stack={1 << 45}", SHMWARDEN, "sweep")
        tracker = self.tracker()
        (self.dir / "scratch").mkdir()
        owner = self.background("cat")
        self.cli("track", "dir", self.dir / "scratch", "--pid", owner.pid)
        owner.kill()
        until(lambda: self.query("history"), "the removal")
        self.assertEqual(self.tracker(), tracker)


class AfterAnUnshareOfPids(Case):
    def check_that_no_tracker_starts(self, then):
        program = self.program("import ctypes, subprocess").do("pass")
        self.kill_trackers()
        program.do(f"NEWPID = 0x20000000; assert ctypes.CDLL(None).unshare(NEWPID) == 0; {then}")
        program.do("make('a')")
        self.assertEqual(self.trackers(), [])
        program.do("if os.fork() == 0: os._exit(0)\nassert os.wait()[1] == 0")
        self.assert_stays("a")
        program.kill()
        self.assert_goes("a")

    @in_namespaces()
    def test_the_program_can_still_fork(self):
        self.check_that_no_tracker_starts("pass")

    @in_namespaces()
    def test_its_tracker_does_not_get_the_other_pids(self):
        self.check_that_no_tracker_starts("first = subprocess.Popen(['sleep', '600'])")
