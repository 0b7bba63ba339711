"""With some flags `run` stays as the program's parent. The program must not feel that."""

import os
import pty
import select
import signal
import subprocess
import sys
from pathlib import Path

from tests.support import SHMWARDEN, Case, until
from tests.support.program import PATIENCE, is_running

FLAGS = (["--report"], ["--fail-on-leak"], ["--kill-tree"], ["--report", "--kill-tree"])
# Each signal that it gets adds a byte to a pipe.
COUNTER = """
heard, _to_heard = os.pipe2(os.O_NONBLOCK)
signal.set_wakeup_fd(_to_heard)
for _number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGWINCH):
    signal.signal(_number, lambda *_: None)
numbers = []
def count(number):
    try: numbers.extend(os.read(heard, 100))
    except BlockingIOError: pass
    return numbers.count(number)
"""


def tree_of(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(one for child in children for one in tree_of(int(child)))]


class Signals(Case):
    def counter(self, flags, **how):
        """Once the launcher has passed on a signal, all of its processes are in place."""
        program = self.program(COUNTER, run=flags, **how).do("pass")
        self.pass_on(program, signal.SIGUSR1)
        return program

    def open_terminal(self):
        """The descriptor to type into, and the terminal's path."""
        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, terminal)
        self.addCleanup(os.close, keyboard)
        return keyboard, os.ttyname(terminal)

    def pass_on(self, program, number):
        self.signal([program.pid], number)
        until(lambda: program.eval(f"count({int(number)})"), "the signal to be passed on")

    def count_of_sigterm(self, program):
        # Lower numbers are passed on first, so any second SIGTERM has come before this.
        self.pass_on(program, signal.SIGWINCH)
        return program.eval("count(signal.SIGTERM)")

    def test_a_signal_to_the_group_arrives_once(self):
        for flags in FLAGS:
            with self.subTest(flags):
                program = self.counter(flags)
                os.killpg(program.pid, signal.SIGTERM)
                self.assertEqual(self.count_of_sigterm(program), 1)

    def test_a_signal_to_each_process_arrives_once(self):
        for flags in FLAGS:
            with self.subTest(flags):
                program = self.counter(flags)
                self.signal(reversed(tree_of(program.pid)), signal.SIGTERM)
                self.assertEqual(self.count_of_sigterm(program), 1)

    def test_a_program_that_has_left_the_group_still_gets_the_groups_signal(self):
        for flags in FLAGS:
            with self.subTest(flags):
                program = self.counter(flags).do("os.setsid()")
                os.killpg(program.pid, signal.SIGTERM)
                self.assertEqual(self.count_of_sigterm(program), 1)

    def test_a_signal_to_all_that_is_named_shmwarden_is_passed_on(self):
        def is_named(pid):
            return any(
                b"shmwarden" in Path(f"/proc/{pid}/{file}").read_bytes().split(b"\0")[0]
                for file in ("comm", "cmdline")
            )

        for flags in FLAGS:
            with self.subTest(flags):
                program = self.counter(flags)
                self.signal(filter(is_named, tree_of(program.pid)), signal.SIGTERM)
                until(lambda program=program: program.eval("count(signal.SIGTERM)"))

    def test_each_queued_signal_arrives_once(self):
        for flags in FLAGS:
            with self.subTest(flags):
                program = self.counter(flags)
                program.do("queued = [signal.SIGRTMIN, signal.SIGRTMAX]")
                program.do("signal.pthread_sigmask(signal.SIG_BLOCK, queued)")
                for _ in range(10):
                    os.killpg(program.pid, signal.SIGRTMIN)
                self.signal([program.pid], signal.SIGRTMIN)
                self.signal([program.pid], signal.SIGRTMAX)
                program.do("signal.sigwait(queued[1:])")
                waiting = "len(list(iter(lambda: signal.sigtimedwait(queued, 0), None)))"
                self.assertEqual(program.eval(waiting), 11)

    def test_ctrl_c_arrives_once_also_outside_the_group(self):
        for flags in FLAGS:
            for step in ("pass", "os.setpgid(0, 0)"):
                with self.subTest(flags, step=step):
                    keyboard, terminal = self.open_terminal()
                    # The first terminal that a session's leader opens becomes that session's.
                    attach = ["sh", "-c", 'exec "$@" 9<>"$0"', terminal]
                    program = self.counter(flags, prefix=attach).do(step)
                    os.write(keyboard, b"\x03")
                    until(lambda program=program: program.eval("count(signal.SIGINT)"))
                    self.pass_on(program, signal.SIGWINCH)
                    self.assertEqual(program.eval("count(signal.SIGINT)"), 1)

    def test_a_shell_gets_its_terminal_back_when_the_program_stops_itself(self):
        for flags in FLAGS:
            with self.subTest(flags):
                _, terminal = self.open_terminal()
                script = 'exec 9<>"$0" 2>&9; set -m; "$@"; echo $?; fg >/dev/null; echo $?'
                run = [SHMWARDEN, "run", *flags, "--", "sh", "-c", "kill -TSTP $$; exit 4"]
                shell = self.background("sh", "-c", script, terminal, *run)
                statuses = shell.communicate(timeout=PATIENCE)[0].split()
                self.assertEqual(statuses, [str(128 + signal.SIGTSTP), "4"])

    def test_an_alarm_that_was_set_before_the_run_reaches_the_program(self):
        alarm = "import os, signal, sys; signal.alarm(1); os.execv(sys.argv[1], sys.argv[1:])"
        words = [sys.executable, "-c", alarm, SHMWARDEN, "run", "--report", "--", "cat"]
        process = self.background(*words, stderr=subprocess.DEVNULL)
        self.assertEqual(process.wait(PATIENCE), -signal.SIGALRM)

    def test_sigkill_reaches_the_program_and_leaves_no_process(self):
        for flags in FLAGS:
            with self.subTest(flags):
                program = self.counter(flags)
                tree = tree_of(program.pid)
                self.signal([program.pid], signal.SIGKILL)
                until(lambda tree=tree: not any(map(is_running, tree)), "all of it to end")

    def test_a_reader_sees_the_program_close_its_output(self):
        for flags in FLAGS:
            with self.subTest(flags):
                words = ["sh", "-c", "echo done; exec >&-; read line"]
                process = self.background(SHMWARDEN, "run", *flags, "--", *words)
                self.assertEqual(process.stdout.readline(), "done\n")
                self.assertTrue(select.select([process.stdout], [], [], PATIENCE)[0])
                self.assertEqual((process.stdout.read(), process.poll()), ("", None))
