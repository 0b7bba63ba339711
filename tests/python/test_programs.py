"""Programs that do awkward things, and ways of switching the shim on."""

import os
import signal
import sys
import unittest

from tests.support import BUILD, ROOT, SHM, Case


class AwkwardPrograms(Case):
    def assert_tidy_after(self, code, definitions=""):
        program = self.program(definitions).do(code).do(f"make({self.name()!r})")
        self.assert_stays(self.name())
        self.assertEqual(program.finish(), "")
        self.assertEqual([row["name"] for row in self.query("history")], [f"/{self.name()}"])
        self.assertEqual(self.query("ls"), [])

    def test_calls_from_finalizers_and_signal_handlers(self):
        self.assert_tidy_after("""
            import gc
            class Cycle:
                def __init__(self): self.name, self.cycle = make(), self
                def __del__(self): consume(self.name)
            def on_alarm(*_):
                consume(make()); mp.get_context("spawn").Lock()
                if ticking: signal.setitimer(signal.ITIMER_REAL, 0.0003)
            mp.get_context("spawn").Lock(); gc.set_threshold(5); ticking = True
            signal.signal(signal.SIGALRM, on_alarm); on_alarm()
            for _ in range(1000): Cycle()
            ticking = False; signal.setitimer(signal.ITIMER_REAL, 0); gc.collect()
        """)

    def test_calls_at_interpreter_shutdown(self):
        self.assert_tidy_after("""
            import atexit
            class Owner:
                def __init__(self): self.name = make()
                def __del__(self, unlink=os.unlink, unregister=resource_tracker.unregister):
                    unlink("/dev/shm/" + self.name); unregister(self.name, "shared_memory")
            atexit.register(lambda: consume(make()))
            owner, sys.outlives_modules = Owner(), Owner()
        """)

    def test_forks_among_threads(self):
        self.assert_tidy_after("""
            import threading, warnings
            warnings.simplefilter("ignore")
            def churn():
                while running: consume(make())
            running = True; threads = [threading.Thread(target=churn) for _ in range(3)]
            for thread in threads: thread.start()
            for _ in range(25):
                assert os.waitpid(os.fork() or (consume(make()), os._exit(0)), 0)[1] == 0
            running = False
            for thread in threads: thread.join()
        """)

    def test_closing_every_descriptor_and_reusing_the_numbers(self):
        self.assert_tidy_after("""
            consume(make()); resource_tracker.ensure_running(); os.closerange(3, 999)
            files = [open(f"file{n}", "w") for n in range(8)]
            with mp.get_context("spawn").Pool(1) as pool: name = pool.apply(make)
            consume(name); del pool
            assert not any(os.fstat(file.fileno()).st_size for file in files)
            for file in files: file.close()
        """)

    def test_waiting_for_all_children(self):
        self.assert_tidy_after("""
            signal.signal(signal.SIGCHLD, lambda *_: print("SIGCHLD", file=sys.stderr))
            consume(make())
            try: raise AssertionError(os.wait())
            except ChildProcessError: pass
        """)

    def test_a_strange_stderr_working_directory_and_umask(self):
        self.assert_tidy_after("""
            os.mkdir("gone"); os.chdir("gone"); os.rmdir("../gone"); os.umask(0o077)
            sys.stderr, real = object(), sys.stderr
            consume(make()); sys.stderr = real
        """)


class Switches(Case):
    def python(self, code, *flags, **env):
        return self.cli("run", "--", sys.executable, *flags, "-c", code, env=env)

    def test_the_hook_imports_nothing_until_it_is_needed(self):
        code = "import sys; print(*sys.modules); print(sys.path)"
        ours, plain = self.python(code).stdout, self.command(sys.executable, "-c", code).stdout
        (ours, our_path), (plain, plain_path) = ours.splitlines(), plain.splitlines()
        extra = set(ours.split()) - set(plain.split()) - {"sitecustomize"}
        self.assertEqual(extra, {"shmwarden", "shmwarden._hook"})
        self.assertEqual(our_path, plain_path)
        self.assertEqual(self.trackers(), [])

    def test_the_users_own_sitecustomize_runs(self):
        (self.dir / "sitecustomize.py").write_text("mark = 'theirs'")
        code = "import sitecustomize, shmwarden; print(sitecustomize.mark, shmwarden.install())"
        self.assertEqual(self.python(code, PYTHONPATH=str(self.dir)).stdout, "theirs True\n")

    def test_zero_wins_over_run_and_install(self):
        program = self.program(env={"SHMWARDEN": "0"})
        self.assertFalse(program.do("import shmwarden").eval("shmwarden.install()"))
        self.assertTrue(
            program.do("consume(make())").eval("resource_tracker._resource_tracker._pid")
        )
        self.assertEqual(self.trackers(), [])

    def test_install_after_the_stock_tracker_has_started(self):
        program = self.program(run=None, env={"PYTHONPATH": str(BUILD / "python")})
        program.do("early = make(); import shmwarden; assert shmwarden.install(); consume(early)")
        program.do(
            f"with mp.get_context('spawn').Pool(1) as pool: pool.apply(make, [{self.name()!r}])"
        )
        self.assertEqual(self.listed(self.name())["lifetime"], "job")
        self.assertEqual(program.finish(), "")
        self.assert_goes(self.name())

    def test_that_tracker_hears_the_workers_and_waits_for_them(self):
        replace = """
            def replace(name):
                SharedMemory(name).unlink()
                resource_tracker.unregister("/" + make(name), "shared_memory")
            def start(method, *arguments, target):
                worker = mp.get_context(method).Process(target=target, args=arguments)
                worker.start()
                return worker
            def pass_on(method, name):
                start(method, name, target=replace).join()
        """
        for method in ("fork", "spawn", "forkserver"):
            kept, early = self.name(f"kept-{method}"), self.name(method)
            # Nothing tracks the fork server's directory here, so it has to be in the test's own.
            env = {"PYTHONPATH": str(BUILD / "python"), "TMPDIR": str(self.dir)}
            program = self.program(replace, run=None, env=env)
            program.do(f"make({kept!r}); make({early!r}); import shmwarden; shmwarden.install()")
            program.do(f"start({method!r}, 'spawn', {kept!r}, target=pass_on).join()")
            worker = program.eval(f"start({method!r}, target=park).pid")
            program.begin("os._exit(0)")
            program.process.wait()
            self.assert_stays(early)
            self.signal([worker], signal.SIGKILL)
            self.assert_goes(early), self.assert_stays(kept)

    def test_a_daemon_that_has_closed_that_trackers_pipe_can_reuse_the_number(self):
        program = self.program(run=None, env={"PYTHONPATH": str(BUILD / "python")})
        program.do("consume(make()); number = resource_tracker._resource_tracker._fd")
        program.do("import shmwarden; shmwarden.install()")
        program.do("os.dup2(os.open('own', os.O_CREAT | os.O_WRONLY), number); consume(make())")
        program.do("os.close(number); worker = mp.get_context('spawn').Process(); worker.start()")
        self.assertEqual(program.eval("worker.join() or worker.exitcode"), 0)
        self.assertEqual((program.finish(), (self.dir / "own").read_text()), ("", ""))

    def test_an_unusable_state_directory_gives_one_warning_and_the_stock_tracker(self):
        program = self.program(env={"SHMWARDEN_DIR": "/dev/null/state"})
        program.do(
            "with mp.get_context('spawn').Pool(2) as pool: names = pool.map(make, [None] * 4)"
        )
        program.do("for name in names: consume(name)")
        (warning,) = program.finish().splitlines()
        self.assertIn("/dev/null/state", warning)

    def test_unrecognised_internals_give_one_warning_and_the_stock_tracker(self):
        program = self.program(run=None, env={"PYTHONPATH": str(BUILD / "python")})
        program.do("del SharedMemory._name; import shmwarden; assert not shmwarden.install()")
        self.assertTrue(
            program.do("consume(make())").eval("resource_tracker._resource_tracker._pid")
        )
        (warning,) = program.finish().splitlines()
        self.assertIn("not recognised", warning)

    @unittest.skipIf(sys.version_info < (3, 15), "PEP 829 came with Python 3.15")
    def test_neither_switch_needs_an_import_line(self):
        self.command(sys.executable, "-m", "venv", "--without-pip", "venv")
        python = self.dir / "venv/bin/python"
        (packages,) = self.dir.glob("venv/lib/*/site-packages")
        before = set(packages.iterdir())
        self.cli("enable", "--python", python)
        (packages / "shmwarden-enabled.pth").write_text("")
        self.holder("enabled", run=None, python=python).kill(group=True)
        self.assert_goes(self.name("enabled"))
        self.cli("disable", "--python", python)
        self.assertEqual({path for path in packages.rglob("*") if path.is_file()}, before)

        for name in ("shmwarden.start", "_shmwarden_start.py"):
            (packages / name).symlink_to(ROOT / "libclient/python" / name)
        (packages / "shmwarden").symlink_to(BUILD / "python/shmwarden")
        self.assertFalse(self.program(run=None, python=python).eval("'shmwarden' in sys.modules"))
        self.holder("asked", run=None, python=python, env={"SHMWARDEN": "1"}).kill(group=True)
        self.assert_goes(self.name("asked"))

    def test_enable_and_disable_switch_a_whole_environment(self):
        self.command(sys.executable, "-m", "venv", "--without-pip", "venv")
        python = self.dir / "venv/bin/python"
        self.cli("enable", "--python", python)
        self.holder("on", run=None, python=python).kill(group=True)
        self.assert_goes(self.name("on"))
        self.holder("zero", run=None, python=python, env={"SHMWARDEN": "0"}).kill(group=True)
        self.cli("disable", "--python", python)
        self.holder("off", run=None, python=python).kill(group=True)
        self.assertEqual(len(self.query("history")), 1)
        self.assertTrue(os.path.exists(SHM / self.name("off")))
