"""loky, joblib's copy of it, multiprocess and billiard. The interpreter must have all four."""

from pathlib import Path

from tests.support import SHM, Case


def children_of(pid):
    pids = [
        one
        for task in Path(f"/proc/{pid}/task").iterdir()
        for one in (task / "children").read_text().split()
    ]
    return [Path(f"/proc/{child}/cmdline").read_text() for child in pids]


class Loky(Case):
    PACKAGE = "loky"

    def main(self):
        return self.program(f"""
            import {self.PACKAGE} as loky
            from {self.PACKAGE}.backend import resource_tracker as tracker
        """)

    def test_an_executor_needs_no_tracker_process_and_leaves_nothing(self):
        main = self.main().do("executor = loky.get_reusable_executor(2)")
        main.do(f"executor.submit(make, {self.name()!r}).result()")
        self.assertNotIn("resource_tracker", "".join(children_of(main.pid)))
        self.assertEqual({row["kind"] for row in self.query("ls")}, {"sem", "shm"})
        main.kill(group=True)
        self.assert_goes(self.name())
        self.assertEqual(list(SHM.glob(f"sem.loky-{main.pid}-*")), [])
        self.assertEqual(main.stderr, "")

    def test_a_file_goes_when_its_count_reaches_zero(self):
        path = self.dir / "data"
        main = self.main().do(f"path = {str(path)!r}; open(path, 'w').close()")
        main.do("for _ in range(2): tracker.register(path, 'file')")
        main.do("tracker.maybe_unlink(path, 'file')")
        self.assert_stays(path)
        main.do(
            "loky.get_reusable_executor(1).submit(exec, f'import {tracker.__name__} as t; '"
            "f't.maybe_unlink({path!r}, \"file\")', {}).result()"
        )
        self.assert_goes(path)
        self.assertEqual(main.finish(), "")

    def test_a_folder_can_be_registered_before_it_is_made(self):
        path = self.dir / "folder"
        main = self.main().do(f"path = {str(path)!r}; tracker.register(path, 'folder')")
        main.do("os.mkdir(path); open(path + '/data', 'w').close()").kill()
        self.assert_goes(path)


class JoblibsLoky(Loky):
    PACKAGE = "joblib.externals.loky"


class Multiprocess(Case):
    def test_a_workers_segment_lasts_as_long_as_the_job(self):
        main = self.program(
            "import multiprocess; from multiprocess.shared_memory import SharedMemory"
        )
        main.do("pool = multiprocess.get_context('spawn').Pool(1)")
        main.do(f"pool.apply(make, [{self.name()!r}]); pool.terminate()")
        self.assertEqual(children_of(main.pid), [])
        self.assert_stays(self.name())
        self.assertEqual(main.finish(), "")
        self.assert_goes(self.name())


class Billiard(Case):
    def main(self):
        return self.program("""
            import billiard
            spawn = billiard.get_context("spawn")
            def file_of(lock): return "sem." + lock._semlock.name[1:]
            def lock_and_report(report):
                lock = spawn.Lock()
                report.send(file_of(lock))
                park()
            def start_worker():
                global worker
                ours, theirs = billiard.Pipe()
                worker = spawn.Process(target=lock_and_report, args=[theirs])
                worker.start()
                return ours.recv()
        """)

    def test_a_pool_needs_no_tracker_process_and_leaves_nothing(self):
        main = self.main().do("lock = spawn.Lock(); pool = spawn.Pool(1)")
        main.do(f"pool.apply(make, [{self.name()!r}])")
        self.assertNotIn("_tracker import", "".join(children_of(main.pid)))
        semaphore = main.eval("file_of(lock)")
        self.assert_stays(semaphore), self.assert_stays(self.name())
        main.kill(group=True)
        self.assert_goes(semaphore), self.assert_goes(self.name())
        self.assertEqual(main.stderr, "")

    def test_a_killed_workers_semaphore_goes_while_the_pool_lives(self):
        main = self.main()
        semaphore = main.eval("start_worker()")
        self.assert_stays(semaphore)
        main.do("os.kill(worker.pid, 9)")
        self.assert_goes(semaphore)

    def test_a_worker_without_the_shim_is_heard(self):
        main = self.main().do("os.environ['SHMWARDEN'] = '0'")
        semaphore = main.eval("start_worker()")
        self.assertEqual(self.listed(semaphore.removeprefix("sem."))["lifetime"], "job")
        main.kill(group=True)
        self.assert_goes(semaphore)
