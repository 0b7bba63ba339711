"""Which lifetime the shim gives to what, under each start method."""

import os
import signal
import sys
import unittest

from tests.support import BUILD, SHM, Case, until

WORKERS = """
    def on():
        return "shmwarden._cpython" in sys.modules
    def in_worker(function, *arguments):
        with context.Pool(1) as pool:
            return pool.apply(function, arguments)
    def lock_and_report():
        global lock
        lock = mp.get_context("spawn").Lock()
        return "sem." + lock._semlock.name[1:]
    def pass_lock_on(report):
        name = lock_and_report()
        mp.get_context("spawn").Process(target=park, args=(lock,)).start()
        report.send(name)
        os._exit(0)
    def attach_and_unregister(name):
        SharedMemory(name).close()
        resource_tracker.unregister("/" + name, "shared_memory")
    def unregister(name):
        resource_tracker.unregister(name, "shared_memory")
    def in_subprocess(name):
        os.system(f"{sys.executable} -c 'from multiprocessing.shared_memory import *; "
                  f"SharedMemory(\\"{name}\\", True, 9)'")
"""


class Spawn(Case):
    METHOD = "spawn"

    def main(self, **how):
        return self.program(WORKERS, **how).do(f"context = mp.get_context({self.METHOD!r})")

    def test_a_workers_segment_lasts_as_long_as_the_job(self):
        main = self.main().do(f"in_worker(make, {self.name()!r})")
        self.assert_stays(self.name())
        self.assertEqual(self.listed(self.name())["lifetime"], "job")
        self.assertEqual(main.finish(), "")
        self.assert_goes(self.name())

    def test_the_main_processes_segment_does_not_wait_for_its_workers(self):
        main = self.main().do(f"make({self.name()!r}); context.Process(target=park).start()")
        main.kill()
        self.assert_goes(self.name())

    def test_a_worker_that_has_said_nothing_keeps_the_job_alive(self):
        main = self.main().do(f"in_worker(make, {self.name()!r})")
        main.do("context.Process(target=park).start()").kill()
        self.assert_stays(self.name())
        os.killpg(main.pid, signal.SIGKILL)
        self.assert_goes(self.name())

    def test_a_workers_semaphore_goes_with_it_until_it_is_passed_on(self):
        main = self.main()
        self.assert_goes(main.eval("in_worker(lock_and_report)"))
        main.do("ours, theirs = mp.Pipe()").do(
            "worker = context.Process(target=pass_lock_on, args=(theirs,))"
        )
        name = main.do("worker.start(); name = ours.recv(); worker.join()").eval("name")
        self.assert_stays(name)
        main.kill(group=True)
        self.assert_goes(name)

    def test_a_workers_unregister_after_an_attach_changes_nothing(self):
        main = self.main().do(f"in_worker(attach_and_unregister, make({self.name()!r}))")
        self.assertEqual(self.listed(self.name())["state"], "owned")
        self.assertEqual(main.finish(), "")
        self.assert_goes(self.name())

    def test_a_workers_unregister_without_an_attach_keeps_it(self):
        main = self.main().do(f"name = '/' + make({self.name()!r})")
        main.do("in_worker(unregister, name)")
        self.assertEqual(main.finish(), "")
        self.assert_stays(self.name())

    def test_what_a_worker_runs_through_a_shell_is_a_job_of_its_own(self):
        self.main().do(f"in_worker(in_subprocess, {self.name()!r})")
        self.assertEqual([row["name"] for row in self.query("history")], [f"/{self.name()}"])

    def test_install_reaches_the_workers_with_no_help_from_the_environment(self):
        main = self.main(run=None)
        main.do(f"sys.path.append('{BUILD}/python'); import shmwarden; sys.path.pop()")
        self.assertEqual(main.eval("[shmwarden.install(), in_worker(on)]"), [True, True])
        main.do(f"in_worker(make, {self.name()!r})").kill(group=True)
        self.assert_goes(self.name())

    def test_a_worker_without_the_shim_is_heard_through_the_job_file(self):
        if self.METHOD == "fork":
            self.skipTest("a fork always has its parent's shim")
        older = self.segment("older")
        main = self.main().do("os.environ['SHMWARDEN'] = '0'")
        self.assertFalse(main.eval("in_worker(on)"))
        main.do(f"in_worker(make, {self.name()!r}); in_worker(SharedMemory, {older!r})")
        self.assert_stays(self.name())
        self.assertEqual(main.finish(), "")
        self.assert_goes(self.name())
        self.assert_stays(older)

    def test_pools_executors_and_managers_work_and_start_no_stock_tracker(self):
        main = self.main().do("""
            from concurrent.futures import ProcessPoolExecutor
            from multiprocessing.managers import SharedMemoryManager
            with ProcessPoolExecutor(2, mp_context=context) as executor:
                names = list(executor.map(make, [None] * 4))
            for name in names: consume(name)
            manager = SharedMemoryManager(ctx=context); manager.start()
            shared = manager.ShareableList([1, "two", 3.0])
            assert in_worker(list, shared) == [1, "two", 3.0]
            assert resource_tracker._resource_tracker._pid is None
        """)
        name = main.eval("shared.shm.name")
        self.assert_stays(name)
        main.kill(group=True)
        self.assert_goes(name)
        self.assertEqual(main.stderr, "")


class Fork(Spawn):
    METHOD = "fork"


class Forkserver(Spawn):
    METHOD = "forkserver"


class Calls(Case):
    def test_a_daemon_keeps_what_its_parent_owned(self):
        program = self.holder()
        daemon = program.eval("os.fork() or park()")
        program.kill()
        self.assert_stays(self.name())
        self.signal([daemon], signal.SIGKILL)
        self.assert_goes(self.name())

    def test_a_fork_of_a_process_with_no_job_is_a_main_process(self):
        self.program().do(f"os.waitpid(os.fork() or (make({self.name()!r}), os._exit(0)), 0)")
        self.assertEqual([row["cause"] for row in self.query("history")], ["owner-died"])

    def test_a_subprocess_is_not_a_fork(self):
        program = self.holder().do("import subprocess; subprocess.run('true', preexec_fn=int)")
        self.assertEqual(self.listed(self.name())["lifetime"], "creator")
        program.finish()

    def test_exec_ends_ownership(self):
        program = self.holder()
        program.begin("os.execv('/bin/cat', ['cat'])")
        self.assert_goes(self.name())
        self.assertIsNone(program.process.poll())
        self.assertEqual(self.query("history")[0]["cause"], "owner-exec")

    def test_a_bare_register_claims_only_what_has_no_owner(self):
        owner, free = self.holder("owned"), self.segment("free")
        names = [free, self.name("owned"), self.name("absent")]
        claimer = self.program().do(
            f"for n in {names}: resource_tracker.register(n, 'shared_memory')"
        )
        self.assertEqual(claimer.finish(), "")
        self.assert_goes(free)
        self.assert_stays(self.name("owned"))
        owner.finish()

    def test_a_create_that_never_reaches_register_is_not_tracked(self):
        program = self.program().do("resource_tracker.register = lambda *_: None")
        program.do(
            f"make({self.name()!r}); mp.current_process()._config['semprefix'] = '/{self.tag}'"
        )
        semaphore = program.do("lock = mp.get_context('spawn').Lock()").eval("lock._semlock.name")
        program.kill()
        self.assert_stays(self.name())
        self.assert_stays(f"sem.{semaphore[1:]}")

    @unittest.skipIf(sys.version_info < (3, 13), "track= came with 3.13")
    def test_track_false_is_not_tracked(self):
        for suffix, flags in (("a", []), ("b", ["--native"])):
            program = self.program(run=flags)
            program.do(f"SharedMemory({self.name(suffix)!r}, True, 9, track=False)").kill()
            self.assert_stays(self.name(suffix))

    def test_a_wrapped_register_still_tells_an_attach_from_a_create(self):
        wrap = "real = resource_tracker.register; resource_tracker.register = lambda *a: real(*a)"
        untracked = self.segment("untracked")
        self.program().do(wrap).do(f"SharedMemory({untracked!r}); make({self.name()!r})").kill()
        self.assert_goes(self.name())
        self.assert_stays(untracked)

    def test_unregister_is_silent_twice_and_after_unlink(self):
        program = self.program().do("""
            segment = SharedMemory(create=True, size=9)
            for _ in range(2): resource_tracker.unregister(segment._name, "shared_memory")
            segment.unlink()
        """)
        self.assertEqual((program.finish(), self.query("ls")), ("", []))

    def test_a_failed_attach_unlinks_nothing_and_a_failed_create_leaves_nothing(self):
        program = self.holder().do("import mmap, unittest.mock as mock")
        program.do("mock.patch.object(mmap, 'mmap', side_effect=OSError(12, 'no room')).start()")
        for call in (f"SharedMemory({self.name()!r})", f"make({self.name('new')!r})"):
            with self.assertRaisesRegex(Exception, "no room"):
                program.do(call)
        self.assertEqual([row["state"] for row in self.query("ls")], ["owned"])
        self.assertFalse((SHM / self.name("new")).exists())

    def test_errors_are_the_stock_ones(self):
        def errors(**how):
            program, found = self.program(**how), []
            for name in (self.name(), "a/b", "x" * 300, "\udcff"):
                with self.assertRaises(Exception) as raised:
                    program.do(f"make({name!r})")
                found.append(str(raised.exception))
            return found

        self.segment()
        self.assertEqual(errors(), errors(run=None))

    def test_any_name_that_the_kernel_takes_is_tracked(self):
        names = [self.name(suffix) for suffix in ("a:b", "line\nbreak", "größe 😀", "x" * 230)]
        self.program().do(f"for name in {names}: make(name)").kill()
        until(lambda: not list(SHM.glob(f"{self.tag}*")), "all of them to go")

    def test_an_unknown_type_gives_one_warning(self):
        program = self.program().do("for name in 'ab': resource_tracker.register(name, 'socket')")
        (warning,) = program.finish().splitlines()
        self.assertIn("unknown resource type 'socket'", warning)
