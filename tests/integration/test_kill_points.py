"""A kill at each system call of a create, a commit and a removal."""

import itertools
import os
import signal

from tests.support import SHM, Case, until
from tests.support.kinds import DEFINITIONS, KINDS, Object
from tests.support.tracing import kill_at_step, stepped

# Forks a fresh victim for each step, which is far quicker than to start an interpreter.
VICTIMS = """
    import multiprocessing.synchronize
    context = mp.get_context("spawn")
    def victim(code):
        global go
        (ready, say_ready), (wait, go) = os.pipe(), os.pipe()
        pid = os.fork()
        if pid == 0:
            lib.shmwarden_hook_start()
            os.write(say_ready, b"."); os.read(wait, 1)
            try: exec(code)
            finally: os.write(1, b"[true,0]\\n"); park()
        os.read(ready, 1)
        for fd in (ready, say_ready, wait): os.close(fd)
        return pid
"""


class _Victims(Case):
    def kill_at_each_step(self, code, exists, env=None):
        parent = self.program(DEFINITIONS + VICTIMS, env=env)
        made = 0
        for step in itertools.count(1):
            pid = parent.eval(f"victim({code!r})")
            trigger = lambda: parent.do("os.write(go, b'.'); os.close(go)")  # noqa: E731
            self.signal(self.trackers(), signal.SIGSTOP)
            reached = kill_at_step(pid, step, trigger, parent.has_replied)
            finished = parent.has_replied() and parent.reply() == 0
            made += bool(exists())
            self.kill_trackers()
            self.cli("sweep")
            self.assertFalse(exists(), f"a kill at step {step} leaked")
            if finished or not reached:
                break
        self.assertGreater(made, 1, "no kill fell between the create and its end")


class KillPoints(_Victims):
    def test_a_create_of_any_kind_leaks_nothing(self):
        for kind in KINDS:
            with self.subTest(kind):
                thing = Object(self, kind)
                self.kill_at_each_step(f"create({thing.arguments})", thing.exists)

    def test_the_shims_segment_leaks_nothing(self):
        self.kill_at_each_step(f"make({self.name()!r})", (SHM / self.name()).exists)

    def test_nor_does_it_off_the_quick_lane(self):
        traced = {"SHMWARDEN_TRACE": "1"}
        self.kill_at_each_step(f"make({self.name()!r})", (SHM / self.name()).exists, traced)

    def test_the_shims_semaphore_leaks_nothing(self):
        code = f"mp.current_process()._config['semprefix'] = '/{self.tag}'; kept = context.Lock()"
        self.kill_at_each_step(code, lambda: list(SHM.glob(f"sem.{self.tag}*")))

    def test_a_create_that_meets_a_strangers_empty_object_never_removes_it(self):
        parent, code = self.program(DEFINITIONS + VICTIMS), f"make({self.name()!r})"
        for step in itertools.count(1):
            pid = parent.eval(f"victim({code!r})")

            def trigger():
                self.segment(size=0)
                parent.do("os.write(go, b'.'); os.close(go)")

            kill_at_step(pid, step, trigger, parent.has_replied)
            self.assert_stays(self.name())
            (SHM / self.name()).unlink()
            if parent.has_replied():
                break

    def test_the_next_tracker_finishes_a_directory_that_was_only_moved_aside(self):
        server = self.serve()
        directory, owner = self.dir / "scratch/tracked", self.background("cat")
        directory.mkdir(parents=True), (directory / "data").touch()
        self.cli("track", "dir", directory, "--pid", owner.pid)
        tracker = self.tracker()
        self.signal([server.pid], signal.SIGSTOP)
        with stepped(tracker) as step:
            owner.kill(), owner.wait()
            until(lambda: step() and not directory.exists(), "the rename")
            server.kill(), self.signal([tracker], signal.SIGKILL)
            os.waitpid(tracker, 0)
        self.assertEqual(len(list(directory.parent.glob("*/data"))), 1)
        self.cli("sweep")
        until(lambda: not list(directory.parent.iterdir()), "the rest to go")

    def test_a_tracker_killed_at_any_step_of_a_commit_and_a_removal_loses_nothing(self):
        self.holder("live")
        journals = self.scope() / "journals"

        def done():
            return len(os.listdir(journals)) == 1

        for step in itertools.count(1, 2):
            # In the foreground, since a user may only be allowed to trace their own descendants.
            self.kill_trackers()
            server = self.serve()
            # No tracker here lives long enough to clear a run's file, and each would add steps.
            program = self.holder("committed", run=["--no-preload"])
            tracker = self.tracker()
            self.signal([server.pid], signal.SIGSTOP)

            def trigger(program=program):
                program.do(f"make({self.name('journalled')!r}); make({self.name('kept')!r})")
                program.do(f"resource_tracker.unregister({self.name('kept')!r}, 'shared_memory')")
                program.kill()

            reached = kill_at_step(tracker, step, trigger, done) and not done()
            server.kill()
            self.cli("sweep")
            left = sorted(path.name for path in SHM.glob(f"{self.tag}*"))
            self.assertEqual(left, [self.name("kept"), self.name("live")], f"step {step}")
            (SHM / self.name("kept")).unlink()
            if not reached:
                break
        self.assertGreater(step, 20)
