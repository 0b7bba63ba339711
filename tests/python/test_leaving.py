"""A process that leaves by its own choice leaves its objects to those that outlive it."""

import os
import signal
import sys
import unittest
from pathlib import Path

from tests.support import SHMWARDEN, Case, is_running, until

DEFINITIONS = """
    import ctypes, subprocess
    libc = ctypes.CDLL(None)
    def start_worker(method="spawn", *arguments):
        worker = mp.get_context(method).Process(target=park, args=arguments)
        worker.start()
        return worker.pid
    def start_grandchild(report):
        report.send(os.fork() or park())
    def make_in_a_fork(name):
        os.waitpid(os.fork() or (make(name), os.kill(os.getpid(), 9)), 0)
    def become_cat(*_):
        os.dup2(os.pipe()[0], 0); os.set_inheritable(os.open("/proc/self/fd/0", os.O_WRONLY), True)
        os.execv("/bin/cat", ["cat"])
"""
EXEC = "os.execv('/bin/cat', ['cat'])"
TELLS_EXITS = tuple(map(int, os.uname().release.split("-")[0].split(".")[:2])) >= (6, 15)


def is_cat(pid):
    return Path(f"/proc/{pid}/comm").read_text() == "cat\n"


class _Leaving(Case):
    FLAGS = ()

    def main(self, **how):
        return self.program(DEFINITIONS, run=self.FLAGS, **how)

    def leave(self, main, way):
        main.begin(way)
        until(lambda: main.process.poll() is not None or is_cat(main.pid), way)

    def assert_lasts_as_long_as(self, pid, main, name=None):
        self.assert_stays(name or self.name())
        self.signal([pid], signal.SIGKILL)
        if self.FLAGS:
            main.close()
        self.assert_goes(name or self.name())


class Ways(_Leaving):
    def check(self, way, method, unseen=False, **how):
        main = self.main(**how).do(f"make({self.name()!r})")
        worker = main.eval(f"start_worker({method!r})")
        # With no tracker to ask the kernel, only the client's own word can count.
        if unseen:
            self.kill_trackers()
        self.leave(main, way)
        self.assert_lasts_as_long_as(worker, main)

    def test_each_way_under_each_start_method(self):
        for method in ("fork", "spawn", "forkserver"):
            for way in ("os._exit(0)", "libc.exit(3)", EXEC):
                with self.subTest(way=way, method=method):
                    self.check(way, method, unseen=True)

    def test_an_exit_is_announced_on_the_socket_too(self):
        self.check("os._exit(0)", "fork", unseen=True, env={"SHMWARDEN_TRANSPORT": "socket"})

    def test_an_exec_that_python_does_not_see(self):
        self.check("libc.execl(b'/bin/cat', b'cat', None)", "fork")

    @unittest.skipUnless(TELLS_EXITS, "this kernel forgets a status once it has been waited for")
    def test_an_exit_that_goes_past_the_shim(self):
        self.check("libc._exit(0)", "fork")

    def test_the_c_librarys_daemon(self):
        main = self.main().do(f"make({self.name()!r})")
        self.kill_trackers()
        daemon = main.eval("(libc.daemon(1, 1), os.getpid())[1]")
        main.process.wait()
        self.addCleanup(self.signal, [daemon], signal.SIGKILL)
        self.assert_lasts_as_long_as(daemon, main)

    def test_a_normal_exit_while_a_workers_child_lives(self):
        main = self.main().do(f"make({self.name()!r}); ours, theirs = mp.Pipe()")
        main.do("mp.get_context('fork').Process(target=start_grandchild, args=[theirs]).start()")
        grandchild = main.eval("ours.recv()")
        self.assertEqual(main.finish(), "")
        self.assert_lasts_as_long_as(grandchild, main)

    def test_what_is_made_after_a_fork(self):
        main = self.main().do("consume(make())")
        child = main.eval("os.fork() or park()")
        main.do(f"make({self.name()!r})").finish()
        self.assert_lasts_as_long_as(child, main)

    def test_a_worker_that_has_called_exec_still_counts(self):
        main = self.main().do(f"make({self.name()!r})")
        main.do("worker = mp.get_context('spawn').Process(target=become_cat); worker.start()")
        worker = main.eval("worker.pid")
        until(lambda: is_cat(worker), "its exec")
        self.leave(main, "os._exit(0)")
        self.assert_lasts_as_long_as(worker, main)

    def test_a_kill_leaves_nothing_but_the_pickled_semaphores(self):
        main = self.main().do("passed, private = (mp.get_context('spawn').Lock() for _ in 'ab')")
        passed, private = main.eval("['sem.' + l._semlock.name[1:] for l in (passed, private)]")
        worker = main.do(f"make({self.name()!r})").eval("start_worker('spawn', passed)")
        main.do("subprocess.run('true', preexec_fn=int); subprocess.run('true')").kill()
        self.assert_goes(self.name()), self.assert_goes(private)
        self.assert_lasts_as_long_as(worker, main, passed)

    def test_what_an_exec_has_left_gives_way_to_the_new_program_alone(self):
        main = self.main().do(f"make({self.name()!r}); make({self.name('b')!r})")
        worker = main.eval("start_worker()")
        main.exec_again().do(f"make({self.name()!r}, 64)")
        self.assertEqual(self.listed(self.name())["bytes"], 64)
        with self.assertRaisesRegex(Exception, "FileExistsError"):
            self.holder("b")
        self.assert_lasts_as_long_as(worker, main, self.name("b"))

    def test_it_does_not_give_way_to_a_program_that_is_ready_to_attach_or_has(self):
        main = self.main().do(f"make({self.name()!r}); make({self.name('b')!r})")
        worker = main.eval("start_worker()")
        main.exec_again().do(f"import shmwarden; held = SharedMemory({self.name('b')!r})")
        self.assertFalse(main.eval(f"shmwarden.SharedMemory({self.name()!r}, None, 64).created"))
        with self.assertRaisesRegex(Exception, "FileExistsError"):
            main.do(f"make({self.name('b')!r})")
        self.assert_lasts_as_long_as(worker, main)

    def test_with_no_worker_left_that_program_gets_a_new_one(self):
        main = self.main().do(f"make({self.name()!r})")
        main.do("with mp.get_context('spawn').Pool(1) as pool: pool.apply(int)")
        main.exec_again().do("import shmwarden")
        self.assertTrue(main.eval(f"shmwarden.SharedMemory({self.name()!r}, None, 64).created"))
        self.assert_stays(self.name())


class WaysInAWholeTree(Ways):
    FLAGS = ("--native",)

    def test_a_program_whose_workers_have_gone_frees_its_names_for_the_next(self):
        shell = ["--", "sh", "-c", '"$@"; "$@"', "sh"]
        main = self.program(DEFINITIONS, run=None, prefix=[SHMWARDEN, "run", "--native", *shell])
        for _ in range(2):
            main.do(f"make({self.name()!r})")
            main.do("with mp.get_context('spawn').Pool(1) as pool: pool.apply(int)")
            pid = main.eval("os.getpid()")
            main.begin("os._exit(0)")
            until(lambda pid=pid: not is_running(pid), "its exit")
            self.assert_goes(self.name())

    def test_the_next_gets_them_too_if_the_workers_go_later(self):
        shell = ["--", "sh", "-c", '"$@"; "$@"', "sh"]
        main = self.program(DEFINITIONS, run=None, prefix=[SHMWARDEN, "run", "--native", *shell])
        pid, worker = main.do(f"make({self.name()!r})").eval("os.getpid(), start_worker()")
        main.begin("os._exit(0)")
        until(lambda: not is_running(pid), "its exit")
        with self.assertRaisesRegex(Exception, "FileExistsError"):
            main.do(f"make({self.name()!r})")
        self.signal([worker], signal.SIGKILL)
        until(lambda: not is_running(worker), "the worker's end")
        main.do(f"make({self.name()!r}, 64)")
        self.assertEqual(self.listed(self.name())["bytes"], 64)

    def test_a_segment_that_is_published_under_another_name_stays(self):
        main = self.main().do("os.chdir('/dev/shm'); drafts = make(), make()")
        main.do(f"os.rename(drafts[0], {self.name('a')!r}); os.link(drafts[1], {self.name('b')!r})")
        main.do("resource_tracker.unregister('/' + drafts[0], 'shared_memory'); consume(drafts[1])")
        self.assertEqual(main.finish(), "")
        self.assert_stays(self.name("a")), self.assert_stays(self.name("b"))


class Parents(_Leaving):
    def test_no_open_meets_what_a_finished_program_has_left(self):
        # The last of so many is removed well after the program's end.
        tool = "import sys, multiprocessing.shared_memory as m\n"
        tool += "for n in range(3000): m.SharedMemory(f'{sys.argv[1]}{n}', True, 9).close()"
        main = self.main().do(f"tool = [sys.executable, '-c', {tool!r}, {self.name()!r}]")
        main.do("""
            import shmwarden
            def outcome(call, name):
                try: return bool(call(name))
                except OSError as error: return type(error).__name__
            def after_the_tool(call):
                subprocess.run(tool, check=True)
                return [outcome(call, f"{tool[-1]}{number}") for number in (2999, 0, 1500)]
        """)
        for call in ("SharedMemory", "shmwarden.SharedMemory"):
            self.assertEqual(main.eval(f"after_the_tool({call})"), ["FileNotFoundError"] * 3)
        if sys.version_info >= (3, 13):
            call = "lambda name: SharedMemory(name, True, 9, track=False)"
            self.assertEqual(main.eval(f"after_the_tool({call})"), [True] * 3)


class Forks(_Leaving):
    def test_a_fork_of_an_attacher_is_a_worker(self):
        main = self.main().do(f"weights = SharedMemory({self.segment('weights')!r})")
        main.do(f"os.waitpid(os.fork() or (make({self.name()!r}), os._exit(0)), 0)")
        self.assertIn("--lifetime creator", self.cli("why", self.name()).stdout)
        self.assert_lasts_as_long_as(main.pid, main)

    def test_so_is_a_fork_of_a_worker_that_has_used_nothing(self):
        main = self.main().do(f"how = dict(target=make_in_a_fork, args=[{self.name()!r}])")
        main.do("worker = mp.get_context('spawn').Process(**how)")
        main.do("worker.start(); worker.join()")
        self.assert_lasts_as_long_as(main.pid, main)

    def test_our_own_class_follows_a_daemon_with_or_without_the_shim(self):
        for switch in "01":
            main = self.main(env={"SHMWARDEN": switch})
            main.do(f"import shmwarden; shmwarden.SharedMemory({self.name()!r}, True, 64)")
            daemon = main.eval("os.fork() or park()")
            self.leave(main, "os._exit(0)")
            self.assert_lasts_as_long_as(daemon, main)

    def test_a_lifetime_that_the_user_has_chosen_stands(self):
        main = self.program(DEFINITIONS, run=["--lifetime", "creator"])
        main.do(f"make({self.name()!r}); start_worker('fork')")
        self.leave(main, "os._exit(0)")
        self.assert_goes(self.name())
