"""`shmwarden lock`: how long a slot lasts, who gets it next, and whose death frees it."""

import contextlib
import fcntl
import os
import pty
import re
import select
import signal
import stat
import subprocess
import sys
from pathlib import Path

from tests.support import (
    NEW_CONTAINER,
    SHMWARDEN,
    Case,
    in_namespaces,
    is_running,
    needs_root,
    state_of,
    until,
)
from tests.support.program import PATIENCE
from tests.support.users import ALICE, BOB, SYSTEM_PYTHON, UsersCase, as_user

from .test_container_recipe import init_of

BUSY = 75
HOLD = ["sh", "-c", "echo held; read line"]
# Such a child has no descriptor, variable, group or session in common with the command.
STRAY = """
import subprocess
def stray():
    return subprocess.Popen(["/bin/sleep", "600"], env={}, start_new_session=True).pid
"""


class _Slots(Case):
    program_path = SHMWARDEN

    def lock(self, *words, prefix=(), **options):
        return self.background(*prefix, self.program_path, "lock", *words, **options)

    def hold(self, *flags, prefix=()):
        holder = self.lock(*flags, "gpu", "--", *HOLD, prefix=prefix)
        self.assert_held(holder)
        return holder

    def assert_held(self, process):
        self.assertEqual(process.stdout.readline(), "held\n")

    def status(self):
        return self.query("lock", "--status", "gpu")

    def queue_up(self, *command, flags=(), prefix=()):
        before = len(self.status()["waiters"])
        waiter = self.lock(*flags, "gpu", "--", *(command or HOLD), prefix=prefix)
        until(lambda: len(self.status()["waiters"]) > before, "its ticket")
        return waiter

    def try_lock(self, *flags, prefix=()):
        words = [*prefix, self.program_path, "lock", "--timeout", "0", *flags, "gpu", "--", "true"]
        return self.command(*words, check=False)

    def lock_files(self):
        return sorted(path.name for path in self.dir.glob("*") if re.match(r"gpu\.|\.", path.name))


class Work(_Slots):
    def under_lock(self, definitions=STRAY):
        return self.program(definitions, run=None, prefix=[SHMWARDEN, "lock", "gpu", "--"])

    def stray_of(self, program):
        pid = program.eval("stray()")
        self.addCleanup(lambda: is_running(pid) and self.signal([pid], signal.SIGKILL))
        return pid

    def test_a_killed_commands_children_keep_the_slot_however_it_is_killed(self):
        for victim, number in [
            ("wrapper", signal.SIGTERM),
            ("wrapper", signal.SIGKILL),
            ("command", signal.SIGKILL),
            ("group", signal.SIGKILL),
        ]:
            with self.subTest(victim=victim, number=number):
                program = self.under_lock()
                command, child = program.eval("os.getpid()"), self.stray_of(program)
                target = {"wrapper": program.pid, "command": command, "group": -program.pid}[victim]
                os.kill(target, number)
                self.assertEqual(program.process.wait(PATIENCE), -number)
                until(lambda command=command: not is_running(command), "the command to end")
                self.assert_stays(self.dir / "gpu.0")
                busy = self.try_lock()
                self.assertEqual(busy.returncode, BUSY)
                self.assertIn("its children run on", busy.stderr)
                self.assertEqual(self.status()["holders"][0]["state"], "children")
                self.signal([child], signal.SIGKILL)
                self.assert_goes(self.dir / "gpu.0")

    def test_a_command_that_exits_frees_the_slot_whatever_it_leaves_running(self):
        program = self.under_lock()
        stray, fork = self.stray_of(program), program.eval("os.fork() or park()")
        program.begin("os._exit(7)")
        self.assertEqual(program.process.wait(PATIENCE), 7)
        self.assertEqual(self.lock_files(), [])
        self.assertTrue(is_running(stray) and is_running(fork))

    def test_a_fork_keeps_the_slot_even_if_the_keeper_is_killed(self):
        program = self.under_lock()
        command, keeper = program.eval("[os.getpid(), os.getppid()]")
        fork = program.eval("os.fork() or park()")
        self.kill_trackers(program.pid, keeper)
        until(lambda: not is_running(command), "the command to end")
        self.assertEqual(self.try_lock().returncode, BUSY)
        self.signal([fork], signal.SIGKILL)
        self.cli("lock", "gpu", "--", "true")

    def test_a_tracker_that_the_command_has_started_is_not_its_work(self):
        program = self.under_lock("import subprocess")
        self.kill_trackers()
        program.do(f"subprocess.run([{str(SHMWARDEN)!r}, 'sweep'], check=True)")
        program.kill(signal.SIGTERM)
        self.assertEqual(self.lock_files(), [])
        self.assertTrue(self.trackers())

    def test_signals_reach_the_command_and_so_do_stop_and_continue(self):
        program = self.under_lock(
            "got = []; signal.signal(signal.SIGUSR1, lambda *_: got.append(1))"
        )
        command = program.eval("os.getpid()")
        self.signal([program.pid], signal.SIGUSR1)
        until(lambda: program.eval("got") == [1], "the signal")
        self.signal([program.pid], signal.SIGSTOP)
        until(lambda: state_of(command) == "T", "the command to stop")
        self.signal([program.pid], signal.SIGCONT)
        self.assertEqual(program.eval("got"), [1])

    def test_nothing_above_the_command_is_named_shmwarden_or_holds_its_pipes(self):
        ours, theirs = os.pipe()
        self.addCleanup(os.close, ours)
        code = f"import os; os.close({theirs}); print(os.getppid(), flush=True); input()"
        holder = self.lock("gpu", "--", sys.executable, "-c", code, pass_fds=[theirs])
        os.close(theirs)
        keeper = int(holder.stdout.readline())
        self.assertEqual(os.read(ours, 1), b"")
        for pid, name in [(holder.pid, "wrapper"), (keeper, "keeper")]:
            words = Path(f"/proc/{pid}/cmdline")
            until(lambda words=words, name=name: words.read_text().split("\0")[0] == name, name)
            self.assertEqual(Path(f"/proc/{pid}/comm").read_text(), name + "\n")

    def test_a_command_that_cannot_be_run_frees_the_slot(self):
        self.assertEqual(self.cli("lock", "gpu", "--", "./nothing", check=False).returncode, 127)
        self.assertEqual(self.lock_files(), [])

    def test_a_held_file_has_the_bit_that_keeps_it_from_being_aged_out(self):
        first, second = self.hold(), self.queue_up()
        self.assertTrue((self.dir / "gpu.0").stat().st_mode & stat.S_ISVTX)
        first.kill(), self.assert_held(second)
        self.assertTrue((self.dir / "gpu.0").stat().st_mode & stat.S_ISVTX)


class OwnGroup(_Slots):
    """`timeout` makes a process group, which changes nothing where it leads one already."""

    def test_a_signal_for_the_group_reaches_the_commands_group(self):
        for number in (signal.SIGTERM, signal.SIGKILL):
            prefix = [SHMWARDEN, "lock", "gpu", "--"]
            program = self.program("os.setpgid(0, 0)", run=None, prefix=prefix)
            fork = program.eval("os.fork() or park()")
            self.addCleanup(lambda fork=fork: is_running(fork) and os.kill(fork, signal.SIGKILL))
            program.kill(number, group=True)
            until(lambda fork=fork: not is_running(fork), "the fork to end")

    def test_it_can_read_the_terminal_and_be_stopped_and_continued_there(self):
        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, keyboard), self.addCleanup(os.close, terminal)
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
        attach = f"exec bash --norc -i <>{os.ttyname(terminal)}"
        self.background("bash", "-c", attach, env={"HISTFILE": ""}, **streams)
        screen = bytearray()

        def shows(pattern):
            if select.select([keyboard], [], [], 0)[0]:
                screen.extend(os.read(keyboard, 4096))
            return re.search(pattern, screen)

        reader = "sh -c 'echo pid=$$; read a; echo one=$a; read a; echo two=$a'"
        os.write(keyboard, f"{SHMWARDEN} lock gpu -- timeout 600 {reader}\n".encode())
        pid = int(until(lambda: shows(rb"pid=(\d+)\r"))[1])
        os.write(keyboard, b"x\n"), until(lambda: shows(b"one=x"))
        os.write(keyboard, b"\x1a"), until(lambda: shows(b"Stopped"))
        until(lambda: state_of(pid) == "T", "the reader to stop")
        os.write(keyboard, b"fg\n"), until(lambda: os.tcgetpgrp(keyboard) == os.getpgid(pid))
        os.write(keyboard, b"y\n"), until(lambda: shows(b"two=y"))
        self.assert_goes(self.dir / "gpu.0")

        reader = f"{sys.executable} -c 'import os; os.setpgrp(); print(\"three=\" + input())'"
        os.write(keyboard, f"{SHMWARDEN} lock gpu -- {reader}\nz\n".encode())
        self.assertEqual(until(lambda: shows(b"three=z|z: command not found"))[0], b"three=z")

    def test_a_service_that_was_given_sockets_finds_its_own_pid_named(self):
        inner = "test $LISTEN_PID = $$ -a $WATCHDOG_PID = 1"
        script = f"WATCHDOG_PID=1 LISTEN_PID=$$ exec {SHMWARDEN} lock gpu -- sh -c '{inner}'"
        self.assertEqual(self.command("sh", "-c", script, check=False).returncode, 0)


class Order(_Slots):
    def test_waiters_are_served_in_order_and_a_dead_one_is_passed_over(self):
        holder = self.hold()
        waiters = [self.queue_up("sh", "-c", f"printf {number} >> order") for number in range(8)]
        status = self.status()
        self.assertEqual([one["pid"] for one in status["holders"]], [holder.pid])
        self.assertEqual([one["pid"] for one in status["waiters"]], [one.pid for one in waiters])
        table = self.cli("lock", "--status", "gpu").stdout
        self.assertRegex(table, rf"holder +0 +running .* {holder.pid} .*\nwaiter +- +waiting")
        self.kill_trackers(waiters[0].pid, waiters[4].pid)
        holder.kill()
        for waiter in waiters:
            waiter.wait(PATIENCE)
        self.assertEqual((self.dir / "order").read_text(), "123567")
        self.assertEqual(self.lock_files(), [])

    def test_a_stopped_waiter_is_passed_over_and_then_has_its_place_again(self):
        holder, first = self.hold(), self.queue_up()
        second, _third = self.queue_up(), self.queue_up()
        self.signal([first.pid], signal.SIGSTOP)
        holder.stdin.close()
        self.assert_held(second)
        self.assertEqual(self.status()["waiters"][0]["state"], "stopped")
        self.signal([first.pid], signal.SIGCONT)
        until(lambda: {one["state"] for one in self.status()["waiters"]} == {"waiting"})
        second.stdin.close()
        self.assert_held(first)

    def test_one_who_does_not_wait_gets_a_slot_that_only_a_stopped_waiter_wants(self):
        holder, waiter = self.hold(), self.queue_up()
        self.signal([waiter.pid], signal.SIGSTOP)
        holder.stdin.close(), holder.wait(PATIENCE)
        self.assertEqual(self.try_lock().returncode, 0)

    def test_a_slot_that_earlier_waiters_cannot_use_is_not_left_to_them(self):
        self.hold(), self.queue_up()
        self.assertEqual(self.try_lock("--slots", "2").returncode, 0)

    def test_a_slot_that_came_by_waiting_is_on_record(self):
        holder, waiter = self.hold(), self.queue_up()
        holder.stdin.close(), self.assert_held(waiter)
        self.assertEqual([row["name"] for row in self.query("ls")], [str(self.dir / "gpu.0")])

    def test_a_lock_inside_the_same_lock_says_so_at_once(self):
        inner = [SHMWARDEN, "lock", "gpu", "--", "echo", "inner"]
        certain = self.cli("lock", "gpu", "--", *inner, check=False)
        self.assertEqual(certain.returncode, BUSY)
        self.assertIn("waits for its own parent", certain.stderr)

        script = ["sh", "-c", '"$@" & read line', "-", *inner]
        outer = self.lock("gpu", "--", *script, stderr=subprocess.PIPE)
        self.assertIn("waits for its own parent", outer.stderr.readline())
        outer.stdin.close()
        self.assertEqual(outer.stdout.readline(), "inner\n")

    def test_a_second_slot_inside_the_first_is_no_fault(self):
        twice = ["lock", "--slots", "2", "gpu", "--"]
        done = self.cli(*twice, SHMWARDEN, *twice, "sh", "-c", "echo $SHMWARDEN_SLOT")
        self.assertEqual((done.stdout, done.stderr), ("1\n", ""))

    def test_status_takes_no_command_and_shows_a_plain_file_and_odd_text_safely(self):
        self.assertIn("Nobody", self.cli("lock", "--status", "gpu").stdout)
        self.assertEqual(self.cli("lock", "--status", "gpu", "true", check=False).returncode, 2)
        (self.dir / "gpu.0").touch()
        holder = self.lock("--slots", "2", "gpu", "--", *HOLD, "\x1b[2J")
        self.assert_held(holder)
        self.assertEqual([one["pid"] for one in self.status()["holders"]], [None, holder.pid])
        self.assertNotIn("\x1b", self.cli("lock", "--status", "gpu").stdout)


@needs_root
class Strangers(_Slots, UsersCase):
    def share(self):
        self.begin()
        self.program_path = self.installed
        self.dir.chmod(0o1777)
        # Their trackers would race with the removal of the files.
        for uid in (ALICE, BOB, BOB + 1):
            self.addCleanup(self.kill_all_of, uid)

    def kill_all_of(self, uid):
        pids = []
        for one in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                pids += [int(one.name)] if one.stat().st_uid == uid else []
        self.kill_trackers(*pids)

    def container(self, uid):
        rename = ["--uts", "sh", "-c", 'hostname pod && exec "$@"', "-"]
        return [*NEW_CONTAINER, *rename, *as_user(uid)]

    @in_namespaces()
    def test_a_user_takes_over_from_a_dead_one_and_still_excludes_everyone(self):
        self.share()
        self.hold(prefix=as_user(ALICE))
        heir = self.queue_up(prefix=as_user(BOB))
        self.kill_all_of(ALICE)
        self.assert_held(heir)
        (holder,) = self.status()["holders"]
        self.assertEqual(
            (holder["pid"], holder["uid"], holder["state"]), (heir.pid, BOB, "running")
        )
        self.ask(ALICE, "sweep")
        for uid in (ALICE, BOB, 0):
            self.assertEqual(self.try_lock(prefix=as_user(uid)).returncode, BUSY)
        with self.assertRaises(FileExistsError):
            (self.dir / "gpu.0").open("x")

        self.kill_all_of(ALICE), self.kill_all_of(BOB)
        self.assertEqual(self.try_lock(prefix=as_user(BOB + 1)).returncode, 0)
        self.ask(ALICE, "sweep"), self.ask(BOB, "sweep")
        until(lambda: not self.lock_files(), "each user's tracker to remove that user's file")

    @in_namespaces()
    def test_a_pick_takes_over_too(self):
        self.share()
        pick = [self.installed, "pick", "--among", "0", "--max", "1", "--prefix", "gpu", "--"]
        self.assert_held(self.background(*as_user(ALICE), *pick, *HOLD))
        self.kill_all_of(ALICE)
        self.assert_held(self.background(*as_user(BOB), *pick, *HOLD))
        late = [*pick[:-1], "--timeout", "0", "--", "true"]
        self.assertEqual(self.command(*late, check=False).returncode, BUSY)

    @in_namespaces()
    def test_a_containers_slot_is_held_until_that_is_killed(self):
        self.share()
        for taker in (as_user(0), as_user(BOB), self.container(BOB)):
            container = self.hold(prefix=self.container(ALICE))
            busy = self.try_lock(prefix=taker)
            self.assertEqual(busy.returncode, BUSY)
            self.assertIn("another container, on pod", busy.stderr)
            waiter = self.queue_up("true", prefix=taker)
            self.signal([init_of(container)], signal.SIGKILL)
            self.assertEqual(waiter.wait(PATIENCE), 0)

    def library_user(self, prefix):
        package = {"PYTHONPATH": str(self.installed.parents[1] / "lib/shmwarden/python")}
        code = "import shmwarden; lock = shmwarden.Lock('gpu')"
        return self.program(code, run=None, prefix=prefix, python=SYSTEM_PYTHON, env=package)

    @in_namespaces()
    def test_a_librarys_slot_outlasts_an_exec_and_not_a_fork_as_seen_from_outside(self):
        self.share()
        program = self.library_user([*self.container(ALICE), "sh", "-c", '"$@"; sleep 600', "-"])
        program.do("lock.acquire(); lock.holders(); os.fork() or park()")
        for _ in range(2):
            program.exec_again().do("pass")
            self.assertEqual(self.try_lock().returncode, BUSY)
            program.do("lock.holders(); lock.acquire(blocking=False); os.fork() or park()")
            self.assertEqual(self.try_lock().returncode, BUSY)
        other = [str(self.installed), "lock", "other", "--", "sh", "-c", "echo '[true, 0]'; read x"]
        program.do(f"os.execv({other[0]!r}, {other})")
        self.assertEqual(self.try_lock().returncode, BUSY)
        self.signal(self.trackers_of(ALICE), signal.SIGSTOP)
        program.process.stdin.close()
        self.cli("lock", "gpu", "--", "true")

    @in_namespaces()
    def test_so_does_an_heirs_even_if_it_closes_every_descriptor(self):
        self.share()
        self.hold(prefix=as_user(ALICE))
        self.kill_all_of(ALICE)
        heir = self.library_user(as_user(BOB)).do("lock.acquire()").exec_again()
        heir.do("os.closerange(3, 1000)")
        self.assertIn(f"process {heir.pid}", self.try_lock().stderr)
        self.ask(ALICE, "sweep")
        self.assertEqual(self.try_lock().returncode, BUSY)

    @in_namespaces()
    def test_a_stamp_that_promises_no_kernel_lock_is_not_judged_by_one(self):
        self.share()
        container = self.hold(prefix=self.container(ALICE))
        stamp = (self.dir / "gpu.0").read_text()
        self.signal([init_of(container)], signal.SIGKILL), container.wait()
        for older in (
            re.sub("locked-on .*\n", "", stamp),
            stamp.replace("locked-on ", "locked-on 9"),
        ):
            (self.dir / "gpu.0").unlink()
            (self.dir / "gpu.0").write_text(older)
            self.assertIn("out of sight", self.try_lock().stderr)

    @in_namespaces()
    def test_a_file_that_anyone_has_locked_is_not_broken(self):
        self.share()
        self.hold(prefix=as_user(ALICE))
        self.kill_all_of(ALICE)
        with (self.dir / "gpu.0").open() as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            self.assertEqual(self.try_lock().returncode, BUSY)
        self.assertEqual(self.try_lock().returncode, 0)
