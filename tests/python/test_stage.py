"""shmwarden.stage."""

import contextlib
import os
import signal
from pathlib import Path

from tests.support import Case, ProgramError, until

STAGE = """
    import contextlib, shmwarden
    stack = contextlib.ExitStack()
    def enter(source="source", place="room/copy", **how):
        return stack.enter_context(shmwarden.stage(source, place, quiet=True, **how))
"""


class Stage(Case):
    def setUp(self):
        super().setUp()
        (self.dir / "source").mkdir(), (self.dir / "room").mkdir()
        (self.dir / "source/a").write_text("one")
        self.file = self.dir / "room/copy/a"

    def job(self):
        program = self.program(STAGE)
        self.assertEqual(program.eval("(enter() / 'a').read_text()"), "one")
        return program

    def helpers(self, program):
        mark, found = f"--for-python={program.pid}\0".encode(), []
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                found += [int(entry.name)] if mark in (entry / "cmdline").read_bytes() else []
        return found

    def assert_all_goes(self):
        until(lambda: not os.listdir(self.dir / "room"), "all to go")

    def test_the_copy_has_gone_when_the_last_block_has_ended(self):
        first, second = self.job(), self.job()
        with self.assertRaisesRegex(ProgramError, "ChildProcessError"):
            first.do("os.wait()")
        first.do("stack.close()")
        self.assert_stays(self.file)
        second.do("stack.close()")
        self.assertFalse(self.file.parent.exists())
        self.assert_all_goes()
        self.assertEqual(first.eval("[key for key in os.environ if 'STAGE' in key]"), [])
        self.assertEqual(first.finish(), "")

    def test_after_a_kill_it_goes_with_the_last_worker_even_if_an_earlier_user_lives_on(self):
        for method in ("fork", "spawn", "forkserver"):
            with self.subTest(method):
                first, second = self.job(), self.program(STAGE)
                start = f"worker = mp.get_context({method!r}).Process(target=park); worker.start()"
                # The fork server is then older than the block.
                second.do(f"{start}; worker.kill(); worker.join(); enter(); {start}")
                first.do("stack.close()")
                worker = second.eval("worker.pid")
                second.kill()
                self.job().do("stack.close()")
                self.assert_stays(self.file)
                self.signal([worker], signal.SIGKILL)
                self.assert_all_goes()

    def test_a_fork_has_it_until_its_own_block_ends(self):
        program = self.job()
        program.do(
            "stop, go = os.pipe()\nif not os.fork(): os.read(stop, 1), stack.close(), park()"
        )
        program.do("stack.close()")
        self.assert_stays(self.file)
        program.do("os.write(go, b'.')")
        self.assert_all_goes()

    def test_neither_a_forks_exit_nor_the_helpers_death_takes_it_from_the_block(self):
        program = self.job()
        program.do("if not (pid := os.fork()): stack.close(), os._exit(0)\nos.waitpid(pid, 0)")
        self.assert_stays(self.file)
        (helper,) = self.helpers(program)
        self.signal([helper], signal.SIGKILL)
        self.assert_stays(self.file)
        program.do("stack.close()")
        self.assert_all_goes()

    def test_nor_does_an_exec_or_the_loss_of_every_descriptor(self):
        closing = "os.closerange(3, 1000); mine = [open('source/a') for _ in range(9)]"
        for change in (
            lambda program: program.exec_again().do("pass"),
            lambda program: program.do(f"{closing}; stack.close(); [one.read() for one in mine]"),
        ):
            program = self.job()
            change(program)
            self.assert_stays(self.file)
            program.finish()
            self.assert_all_goes()

    def test_a_refusal_is_an_exception_that_names_its_cause(self):
        program = self.job()
        (self.dir / "source/b").touch(), (self.dir / "room/mine").mkdir()
        for call, error in [
            ("enter('-missing')", "FileNotFoundError.*-missing"),
            ("enter(place='room/mine')", "FileExistsError.*another place"),
            ("enter(timeout=0.1)", "TimeoutError.*before it changed"),
            ("enter(place='source/copy')", "ValueError.*one in the other"),
        ]:
            with self.assertRaisesRegex(ProgramError, error):
                program.do(call)
        until(lambda: len(self.helpers(program)) == 1, "the others to end")
