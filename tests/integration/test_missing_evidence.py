"""Records and files that are lost. None of it may be taken for a death."""

import contextlib
import os
import shutil
import signal

from tests.support import (
    BIN,
    NEW_CONTAINER,
    NOBODY,
    SHM,
    SHMWARDEN,
    Case,
    in_namespaces,
    keep,
    leave_inodes,
    needs_root,
    state_of,
    until,
)
from tests.support.kinds import DEFINITIONS

SOCKET = {"SHMWARDEN_TRANSPORT": "socket"}
DAEMON = """
    def daemon(closes_all):
        ready, report = os.pipe()
        if os.fork() == 0:
            if closes_all: os.closerange(0, 1000)
            else: os.close(report)
            park()
        os.close(report); os.read(ready, 1)
"""
BARE_CLIENT = """
    import socket
    tracker = socket.socket(socket.AF_UNIX)
    connect, answers = tracker.connect, tracker.makefile()
    def ask(op, **fields):
        fields.update(id=1, op=op, kind="shm", name=name)
        tracker.sendall(json.dumps(fields).encode() + b"\\n")
        return json.loads(answers.readline())["ok"]
"""


def replace_with_an_empty_one(name):
    """Such a successor is all that an intent can take for its own."""
    (SHM / f"{name}-new").touch()
    (SHM / f"{name}-new").rename(SHM / name)


def wipe(case):
    database = case.scope() / "state.db"
    shutil.rmtree(case.dir / "state", ignore_errors=True)
    until(database.exists, "the new database")
    case.cli("sweep")


def children_of(program):
    with open(f"/proc/{program.pid}/task/{program.pid}/children") as children:
        return [int(pid) for pid in children.read().split()]


class FailedCommits(Case):
    def start(self, **how):
        """Returns a program with segments a and b on record, in a tracker that cannot write."""
        program = self.holder(**how).do(f"make({self.name('b')!r})")
        self.cli("sweep")
        self.command("prlimit", "--pid", self.tracker(), "--fsize=0")
        return program

    def test_the_successor_reads_the_journal_again(self):
        program = self.start().do(keep(self.name()))
        program.kill()
        self.cli("sweep")
        self.assertIn("cannot write", self.query("status")["warnings"][0])
        self.kill_trackers()
        self.assert_stays(self.name())
        self.assertNotIn("doubt", self.listed(self.name()))
        self.assert_goes(self.name("b"))

    def test_the_successor_learns_of_a_record_that_was_in_no_journal(self):
        program = self.start(env=SOCKET).do(keep(self.name()))
        self.kill_trackers(program.pid)
        self.assert_stays(self.name())
        self.assertIn("was lost", self.cli("why", self.name("b")).stdout)
        self.cli("stop")
        self.holder("c").kill()
        self.assert_goes(self.name("c"))

    def test_a_stored_intent_does_not_claim_a_successor(self):
        program = self.program(BARE_CLIENT, run=None)
        self.cli("sweep")
        program.do(f"connect({str(self.scope() / 'socket')!r}); name = {self.name()!r}")
        self.assertTrue(program.eval("ask('intend', not_before_ns=time.time_ns() - 10**8)"))
        self.command("prlimit", "--pid", self.tracker(), "--fsize=0")
        self.segment()
        self.assertFalse(program.eval("ask('register', made=True)"))
        replace_with_an_empty_one(self.name())
        self.kill_trackers(program.pid)
        self.assert_stays(self.name())

    def test_journals_do_not_pile_up_for_ever(self):
        program = self.start().do(keep(self.name()))
        program.do(f"for _ in range(20_000): consume(make({self.name('busy')!r}))")
        used = sum(path.stat().st_size for path in (self.scope() / "journals").iterdir())
        self.assertLess(used, 2 << 20)
        self.kill_trackers(program.pid)
        self.assert_stays(self.name())

    def test_the_tracker_does_not_exit_for_idleness_until_it_has_saved(self):
        self.env["SHMWARDEN_IDLE"] = "0.5"
        program = self.start().do(keep(self.name()))
        tracker = self.tracker()
        program.kill()
        beat = self.scope() / "tracker.lock"
        last = beat.stat().st_mtime
        until(lambda: beat.stat().st_mtime > last + 2, "the tracker to stay")
        self.assertEqual(self.tracker(), tracker)

    def test_the_tracker_takes_none_of_its_starters_limits(self):
        limits = ["--fsize=100000:", "--cpu=100:", "--as=4000000000:"]
        self.holder(prefix=["prlimit", *limits])
        show = ["prlimit", "--fsize", "--cpu", "--as", "--noheadings", "--raw", "-o"]
        theirs = self.command(*show, "SOFT", "--pid", self.tracker()).stdout
        self.assertEqual(theirs, self.command(*show, "HARD").stdout)


class StoppedTracker(Case):
    def unregister_while_stopped(self, count):
        names = [self.name(number) for number in range(count)]
        program = self.program(env=SOCKET).do(f"names = {names}; [make(name) for name in names]")
        self.signal(self.trackers(), signal.SIGSTOP)
        program.do("for name in names: resource_tracker.unregister('/' + name, 'shared_memory')")
        program.kill()

    def count(self):
        self.cli("sweep")
        return len(list(SHM.glob(f"{self.tag}-[0-9]*")))

    def test_records_past_the_limit_on_connections_count(self):
        self.unregister_while_stopped(1500)
        self.signal(self.trackers(), signal.SIGCONT)
        self.assertEqual(self.count(), 1500)
        self.assertEqual(self.query("status")["in_doubt"], 0)

    def test_records_past_the_sockets_queue_are_known_to_be_lost(self):
        bystander = self.holder()
        self.unregister_while_stopped(4500)
        self.signal(self.trackers(), signal.SIGCONT)
        self.assertEqual(self.count(), 4500)
        bystander.kill()
        self.assert_goes(self.name())

    def test_so_are_those_in_the_queue_of_a_tracker_that_is_killed(self):
        self.unregister_while_stopped(1)
        self.kill_trackers()
        self.assertEqual(self.count(), 1)

    def test_a_command_waits_for_room_in_the_queue(self):
        self.unregister_while_stopped(4500)
        commands = [self.background(SHMWARDEN, word) for word in ("sweep", "status")]
        until(lambda: all(state_of(one.pid) in "SZ" for one in commands), "their first tries")
        self.signal(self.trackers(), signal.SIGCONT)
        self.assertEqual([one.wait() for one in commands], [0, 0])

    def test_an_intent_in_the_queue_does_not_claim_a_successor(self):
        program = self.program(env=SOCKET).do("consume(make())")
        self.signal(self.trackers(), signal.SIGSTOP)
        program.do(f"make({self.name()!r})")
        replace_with_an_empty_one(self.name())
        program.kill()
        self.signal(self.trackers(), signal.SIGCONT)
        self.assert_stays(self.name())


class NoJournal(Case):
    def leave_a_register_in_the_socket(self):
        """Returns the program that did, for which there is now room for a journal."""
        self.cli("sweep")
        with contextlib.suppress(OSError), open(SHM / "filler", "wb", 0) as filler:
            while True:
                filler.write(bytes(1 << 16))
        (SHM / "a").touch()
        program = self.program().do("SharedMemory('first', True, 9)")
        self.signal(self.trackers(), signal.SIGSTOP)
        program.do("resource_tracker.register('/a', 'shared_memory')")
        (SHM / "filler").unlink()
        return program

    @in_namespaces("8m")
    def test_a_journal_does_not_overtake_what_waits_in_the_socket(self):
        self.leave_a_register_in_the_socket().do(keep("a")).kill()
        self.signal(self.trackers(), signal.SIGCONT)
        self.assert_stays("a")

    @in_namespaces("8m")
    def test_nor_does_a_workers(self):
        program = self.leave_a_register_in_the_socket()
        program.do(f"if os.fork() == 0: {keep('a')}; os._exit(0)\nos.wait()").kill()
        self.signal(self.trackers(), signal.SIGCONT)
        self.assert_goes("first")
        self.assert_stays("a")


class LostFiles(Case):
    def test_a_daemon_keeps_its_job_when_the_file_is_lost(self):
        for closes_all in (False, True):
            program = self.holder(definitions=DAEMON).do(f"daemon({closes_all})")
            daemons = children_of(program)
            program.kill()
            wipe(self)
            self.kill_trackers()
            self.assert_stays(self.name())
            self.signal(daemons, signal.SIGKILL)
            self.assert_goes(self.name())

    def test_a_tree_goes_on_after_a_wipe(self):
        tree = self.program(run=["--native"]).do("")
        self.holder("bystander")
        wipe(self)
        self.kill_trackers()
        create = f"import _posixshmem as p; p.shm_open({self.name()!r}, {os.O_CREAT})"
        tree.do(
            f"import subprocess; subprocess.run([sys.executable, '-c', {create!r}], check=True)"
        )
        self.assert_stays(self.name())
        tree.kill()
        self.assert_goes(self.name())

    def test_a_run_that_has_lost_its_notes_claims_no_more_files(self):
        tree = self.program(run=["--native"]).do(f"os.unlink('{SHM / self.segment()}')")
        wipe(self)
        tree.do(f"open('{SHM / self.name()}', 'x')").kill()
        self.assert_stays(self.name())

    def test_an_unregister_straight_after_a_wipe_outlasts_the_tracker(self):
        program = self.holder()
        wipe(self)
        self.signal(self.trackers(), signal.SIGSTOP)
        program.do(keep(self.name()))
        self.kill_trackers(program.pid)
        self.assert_stays(self.name())

    def test_a_journal_that_is_deleted_while_no_tracker_runs(self):
        program = self.holder()
        scope = self.scope()
        self.signal(self.trackers(), signal.SIGSTOP)
        program.do(keep(self.name()))
        self.kill_trackers(program.pid)
        for journal in (scope / "journals").iterdir():
            journal.unlink()
        self.assert_stays(self.name())
        self.assertEqual(self.listed(self.name())["doubt"], "record-lost")

    @in_namespaces()
    def test_a_job_whose_file_cannot_be_made(self):
        program = self.holder(definitions=DAEMON)
        leave_inodes(0)
        daemons = children_of(program.do("daemon(True)"))
        program.kill()
        self.assert_stays(self.name())
        self.signal(daemons, signal.SIGKILL)
        self.assert_goes(self.name())


class WeakIdentities(Case):
    def test_without_handles_a_file_that_is_made_again_at_once_is_told_apart(self):
        owner = self.program(DEFINITIONS, prefix=[BIN / "deny", "name_to_handle_at"])
        owner.do("""for name in map(str, range(20)):
            lib.shmwarden_close(create('file', name)); os.unlink(name); open(name, 'x').close()""")
        owner.kill()
        self.assertEqual(self.query("history"), [])


class ChangingJobs(Case):
    def leave_an_object_to_two_jobs(self):
        """Returns a daemon of each."""
        owner = self.program(DEFINITIONS + DAEMON)
        owner.do(f"create('shm', {self.name()!r}, 'job'); daemon(True)").exec_again()
        owner.do("resource_tracker.ensure_running()")
        daemons = children_of(owner.do("daemon(True)"))
        owner.kill()
        return daemons

    def assert_lasts_for_both(self, daemons, first_to_end):
        self.kill_trackers(daemons.pop(first_to_end))
        self.assert_stays(self.name())
        self.signal(daemons, signal.SIGKILL)
        self.assert_goes(self.name())

    def test_an_object_lasts_for_both_jobs_of_an_owner_that_has_moved(self):
        for first_to_end in (0, 1):
            self.assert_lasts_for_both(self.leave_an_object_to_two_jobs(), first_to_end)

    def test_it_does_so_when_their_files_are_lost(self):
        for first_to_end in (0, 1):
            daemons = self.leave_an_object_to_two_jobs()
            wipe(self)
            self.assert_lasts_for_both(daemons, first_to_end)

    @in_namespaces()
    def test_a_sweep_spares_it_for_a_second_job_that_goes_on_outside(self):
        join = (
            "import sys; from multiprocessing import resource_tracker as stock; "
            "stock._resource_tracker._fd = int(sys.argv[1]); stock.register('/joined', 'noop')"
        )
        owner = (
            "import os, shmwarden, signal, sys; from multiprocessing import resource_tracker; "
            "resource_tracker.ensure_running(); os.fork() or signal.pause(); "
            f"shmwarden.track('shm', {self.segment()!r}, lifetime='job'); "
            f"os.execv(sys.executable, [sys.executable, '-c', {join!r}, sys.argv[1]])"
        )
        # A sweep ends jobs in the order of their main pids, and the outer one is to come first.
        late = ["sh", "-c", 'for _ in $(seq 50); do /bin/true; done; "$@"; exit $?', "sh"]
        main = self.holder("bystander")
        main.do(
            f"import subprocess; words = [*{NEW_CONTAINER + late}, sys.executable, '-c', {owner!r}]"
        )
        main.do("fd = resource_tracker.getfd()")
        # This member holds no lock, so only the sweeper's own records say that the job goes on.
        job = main.eval("os.path.basename(os.readlink(f'/proc/self/fd/{fd}'))")
        self.connect().must("join", job=job, command="member")
        main.do("subprocess.run([*words, str(fd)], pass_fds=[fd], check=True)")
        main.kill()
        self.assert_stays(self.name())

    @needs_root
    @in_namespaces()
    def test_a_worker_that_changes_its_user_stays_in_its_job(self):
        del self.env["SHMWARDEN_DIR"]
        self.command("cmake", "--install", BIN.parent, "--prefix", self.dir / "prefix")
        self.dir.chmod(0o755)
        program = self.dir / "prefix/bin" / SHMWARDEN.name
        work = f"def work(): os.setuid({NOBODY}); make('result')"
        main = self.program(work, run=None, prefix=[program, "run", "--"])
        main.do(
            "worker = mp.get_context('fork').Process(target=work); worker.start(); worker.join()"
        )
        self.command("setpriv", f"--reuid={NOBODY}", program, "sweep")
        self.assertTrue((SHM / "result").exists())
        main.kill()
        self.assert_goes("result")
