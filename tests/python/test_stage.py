"""shmwarden.stage."""

import os
import signal

from tests.support import Case, ProgramError, until

STAGE = """
    import contextlib, shmwarden
    stack = contextlib.ExitStack()
    def enter(source="source", place="room/copy", **how):
        return stack.enter_context(shmwarden.stage(source, place, quiet=True, **how))
    def helpers():
        return [int(pid) for pid in open(f"/proc/self/task/{os.getpid()}/children").read().split()]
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

    def test_the_copy_has_gone_when_the_last_block_has_ended(self):
        first, second = self.job(), self.job()
        second.do("os.fork() or park()")
        first.do("stack.close()")
        self.assert_stays(self.file)
        second.do("stack.close()")
        self.assertEqual(os.listdir(self.dir / "room"), [])
        self.assertEqual((first.eval("helpers()"), first.finish()), ([], ""))

    def test_it_goes_after_a_kill_even_if_an_earlier_user_lives_on(self):
        first, second = self.job(), self.job()
        first.do("stack.close()")
        fork = second.eval("os.fork() or park()")
        second.kill()
        self.assert_stays(self.file)
        self.signal([fork], signal.SIGKILL)
        until(lambda: not os.listdir(self.dir / "room"), "all to go")

    def test_neither_a_forks_exit_nor_the_helpers_death_takes_it_from_the_block(self):
        program = self.job()
        program.do("if not (pid := os.fork()): stack.close(), os._exit(0)\nos.waitpid(pid, 0)")
        self.assert_stays(self.file)
        self.signal(program.eval("helpers()"), signal.SIGKILL)
        self.assert_stays(self.file)
        self.job().do("stack.close()")
        program.do("stack.close()")
        until(lambda: not os.listdir(self.dir / "room"), "all to go")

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
        self.assertEqual(len(program.eval("helpers()")), 1)
