"""Jobs with several trackers, because some of their workers have another user or namespace."""

import contextlib
import os
import shutil
import signal
import sys
from pathlib import Path

from tests.support import (
    NEW_CONTAINER,
    NOBODY,
    SHM,
    Case,
    Client,
    in_namespaces,
    is_running,
    keep,
    kinds,
    needs_root,
    until,
)

WORKERS = f"""
    import ctypes, resource, subprocess
    def new_ipc(): unshare(0x8000000)
    def unshare(flags): assert ctypes.CDLL(None).unshare(flags) == 0
    def new_shm(directory):
        unshare(0x20000)
        subprocess.run(["mount", "--make-rprivate", "/"], check=True)
        subprocess.run(["mount", "--bind", directory, "/dev/shm"], check=True)
    def new_user(): os.setuid({NOBODY})
    def limit(what, most): resource.setrlimit(getattr(resource, "RLIMIT_" + what), (most, most))
    def obey(code): exec(code, globals())
    def work(code, method="fork"):
        worker = mp.get_context(method).Process(target=obey, args=[code])
        worker.start(); worker.join()
        assert worker.exitcode == 0
"""
MAKE_BOTH = "make('kept'); make('other')"
MAKE_NATIVELY = ["touch", "/dev/shm/kept", "/dev/shm/other"]


class _Guests(Case):
    def start(self, *flags, definitions="", env=None):
        """The main process of a job, from an installation that every user can run."""
        del self.env["SHMWARDEN_DIR"]
        self.installed = self.install()
        prefix = [self.installed, "run", *flags, "--"]
        self.main = self.program(WORKERS + definitions, run=None, prefix=prefix, env=env)
        self.main.do("resource_tracker.ensure_running()")

    def work(self, code, method="fork"):
        self.main.do(f"work({code!r}, {method!r})")

    def guests_trackers(self):
        home = os.fsencode(self.scope())
        found = []
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with contextlib.suppress(OSError):
                words = path.read_bytes().split(b"\0")
                if b"--detached" in words and home not in words:
                    found.append(int(path.parent.name))
        return found

    def kill_all(self, pids):
        self.assertTrue(pids)
        self.signal(pids, signal.SIGSTOP), self.signal(pids, signal.SIGKILL)
        until(lambda: not any(map(is_running, pids)), "SIGKILL")

    def as_nobody(self, *words):
        return self.command("setpriv", f"--reuid={NOBODY}", self.installed, *words).stdout

    def end_job(self):
        self.main.process.kill()
        until(lambda: not list(SHM.glob(".shmwarden-*/*/jobs/*")), "the job to end everywhere")

    def assert_both_stay(self):
        self.end_job()
        self.assertTrue((SHM / "kept").exists() and (SHM / "other").exists())

    def assert_only_the_kept_one_stays(self):
        self.end_job()
        self.assert_goes("other")
        self.assertTrue((SHM / "kept").exists())


class AKeep(_Guests):
    def check(self, maker, keeper, method="fork", **how):
        self.start(**how)
        self.work(f"{maker}; {MAKE_BOTH}", method)
        self.work(f"{keeper}; {keep('kept')}", method)
        self.assert_only_the_kept_one_stays()

    @in_namespaces()
    def test_reaches_the_tracker_of_another_ipc_namespace(self):
        self.check("new_ipc()", "pass")

    @needs_root
    @in_namespaces()
    def test_reaches_the_tracker_of_another_user(self):
        self.check("new_user()", "pass", "spawn")

    @needs_root
    @in_namespaces()
    def test_reaches_it_from_the_socket_transport(self):
        self.check("new_user()", "pass", env={"SHMWARDEN_TRANSPORT": "socket"})

    @in_namespaces()
    def test_goes_from_one_guest_to_another(self):
        self.check("new_ipc()", "new_ipc()")

    @in_namespaces()
    def test_comes_from_a_worker_that_reaches_no_tracker(self):
        self.check("new_ipc()", "limit('NOFILE', 0)")

    @in_namespaces()
    def test_comes_from_a_worker_that_has_closed_its_descriptors(self):
        self.check("new_ipc()", "make('own'); os.closerange(3, 999)")

    @in_namespaces()
    def test_reaches_the_tracker_of_such_a_worker(self):
        self.start()
        self.main.do(
            f"if os.fork() == 0: os.closerange(3, 999); new_ipc(); {MAKE_BOTH}; os._exit(0)"
        )
        self.main.do(f"assert os.wait()[1] == 0; {keep('kept')}")
        self.assert_only_the_kept_one_stays()

    @in_namespaces()
    def test_comes_from_a_worker_without_the_shim(self):
        self.start()
        self.work(f"new_ipc(); {MAKE_BOTH}")
        self.main.do(r"os.write(resource_tracker.getfd(), b'UNREGISTER:/kept:shared_memory\n')")
        self.assert_only_the_kept_one_stays()

    @in_namespaces()
    def test_comes_home_from_a_process_that_a_guest_has_spawned(self):
        self.start()
        self.work(MAKE_BOTH)
        self.work(f"new_ipc(); work({keep('kept')!r}, 'spawn')")
        self.assert_only_the_kept_one_stays()

    @in_namespaces()
    def test_comes_home_though_that_guest_had_closed_its_descriptors(self):
        self.start()
        self.work(MAKE_BOTH)
        spawn = f"os.closerange(3, 999); new_ipc(); make('own'); work({keep('kept')!r}, 'spawn')"
        self.main.do(f"if os.fork() == 0: {spawn}; os._exit(0)\nassert os.wait()[1] == 0")
        self.assert_only_the_kept_one_stays()

    @in_namespaces()
    def test_is_not_undone_by_an_attacher_without_the_shim(self):
        self.start()
        attach = r"os.write(resource_tracker.getfd(), b'REGISTER:/kept:shared_memory\n')"
        self.work(f"new_ipc(); {MAKE_BOTH}; {keep('kept')}")
        self.cli("sweep")
        self.kill_all(set(self.trackers()) - set(self.guests_trackers()))
        self.main.do(attach)
        self.cli("sweep")
        self.assert_only_the_kept_one_stays()

    @in_namespaces()
    def test_a_count_goes_up_for_a_worker_without_the_shim(self):
        self.start()
        path = self.dir / "counted"
        path.touch()
        self.work(f"""
new_ipc()
resource_tracker.register("{path}", "file")
os.write(resource_tracker.getfd(), b"REGISTER:{path}:file\\n")
subprocess.run(["{self.installed}", "sweep"], check=True)
resource_tracker._resource_tracker._send("MAYBE_UNLINK", "{path}", "file")
subprocess.run(["{self.installed}", "sweep"], check=True)
assert os.path.exists("{path}")
""")
        self.end_job()
        self.assert_goes(path)

    @needs_root
    @in_namespaces()
    def test_of_a_system_v_object_reaches_another_user(self):
        self.start(definitions=kinds.DEFINITIONS)
        kept, other = kinds.Object(self, "sysv-shm"), kinds.Object(self, "sysv-shm")
        make = "; ".join(f"create({one.arguments}, 'job')" for one in (kept, other))
        self.work(f"new_user(); {make}")
        self.main.do(f"check(lib.shmwarden_unregister(KINDS['sysv-shm'], b'{kept.name}'))")
        self.end_job()
        other.await_removal()
        self.assertTrue(kept.exists())

    @needs_root
    @in_namespaces()
    def test_counts_after_the_main_process_has_died(self):
        self.start()
        self.work(f"new_user(); {MAKE_BOTH}")
        os.mkfifo(self.dir / "go")
        self.main.do(f"if os.fork() == 0: open('go').read(); {keep('kept')}; os._exit(0)")
        self.main.kill()
        self.as_nobody("sweep")
        self.assertTrue((SHM / "other").exists())
        (self.dir / "go").write_text("")
        self.assert_goes("other")
        self.as_nobody("sweep")
        self.assertTrue((SHM / "kept").exists())

    @in_namespaces()
    def test_does_not_undo_a_later_register(self):
        self.start(env={"SHMWARDEN_LIFETIME": "job"})
        self.work("new_ipc(); make('guests')")
        self.main.do("make('a')")
        trackers = self.trackers()
        self.signal(trackers, signal.SIGSTOP)
        self.main.do(f"{keep('a')}; resource_tracker.register('/a', 'shared_memory')")
        self.signal(trackers, signal.SIGCONT)
        self.end_job()
        self.assert_goes("a")

    @in_namespaces()
    def test_writes_no_line_in_a_job_without_guests(self):
        self.start()
        self.work(f"{MAKE_BOTH}; {keep('kept')}")
        self.assertEqual([file.stat().st_size for file in self.job_files()], [0])


class AfterAMove(_Guests):
    @in_namespaces()
    def test_a_worker_on_the_socket_stays_in_its_job_under_a_new_shm(self):
        other = SHM / "mounted"
        other.mkdir()
        self.command("mount", "-t", "tmpfs", "tmpfs", other)
        self.start(env={"SHMWARDEN_TRANSPORT": "socket"})
        self.work(f"make('before'); new_shm('{other}'); make('after')")
        (socket,) = other.glob(".shmwarden-*/*/socket")
        with contextlib.closing(Client(str(socket))) as client:
            client.must("sweep")
        self.assertTrue((other / "after").exists())
        self.end_job()
        self.assert_goes(other / "after")

    @needs_root
    @in_namespaces()
    def test_what_a_worker_makes_after_seteuid_goes_with_the_job(self):
        self.start()
        self.work(f"os.seteuid({NOBODY}); make('a')")
        for pid in self.guests_trackers():
            self.assertIn("Uid:" + f"\t{NOBODY}" * 4, Path(f"/proc/{pid}/status").read_text())
        self.end_job()
        self.assert_goes("a")

    def tracker_after_seteuid(self, groups, group=NOBODY):
        self.start()
        self.work(f"os.setgroups({groups}); os.setegid({group}); os.seteuid({NOBODY}); make('a')")
        return Path(f"/proc/{self.guests_trackers()[0]}")

    @needs_root
    @in_namespaces()
    def test_the_tracker_of_such_a_worker_gives_up_roots_groups(self):
        status = (self.tracker_after_seteuid([0, 6]) / "status").read_text()
        self.assertRegex(status, r"Groups:\s*\nN")

    @needs_root
    @in_namespaces()
    def test_also_if_the_worker_is_still_in_roots_group(self):
        status = (self.tracker_after_seteuid([0, 6], group=0) / "status").read_text()
        self.assertRegex(status, r"Groups:\s*\nN")

    @needs_root
    @in_namespaces()
    def test_one_that_keeps_other_groups_is_closed_to_its_user(self):
        self.assertEqual((self.tracker_after_seteuid([6]) / "mem").stat().st_uid, 0)
        self.end_job()
        self.assert_goes("a")

    @needs_root
    @in_namespaces()
    def test_two_such_trackers_do_not_take_each_other_for_workers(self):
        self.tracker_after_seteuid([6])
        self.work(f"new_ipc(); os.setgroups([6]); os.seteuid({NOBODY}); make('b')")
        self.end_job()
        self.assert_goes("a")
        self.assert_goes("b")

    @needs_root
    @in_namespaces()
    def test_nor_is_the_guard_of_a_subreaper_taken_for_one(self):
        self.start()
        self.work(f"ctypes.CDLL(None).prctl(36, 1, 0, 0, 0); os.seteuid({NOBODY}); make('a')")
        self.end_job()
        self.assert_goes("a")


class UnderNative(_Guests):
    def check(self, *launcher, close_fds=False):
        self.start("--native")
        self.main.do(f"subprocess.run({[*launcher, *MAKE_NATIVELY]}, {close_fds=}, check=True)")
        self.main.do(keep("kept"))

    @in_namespaces()
    def test_a_keep_reaches_a_program_in_another_ipc_namespace(self):
        self.check("unshare", "--ipc")
        self.assert_only_the_kept_one_stays()

    @needs_root
    @in_namespaces()
    def test_a_keep_reaches_a_program_of_another_user(self):
        self.check("setpriv", f"--reuid={NOBODY}")
        self.assert_only_the_kept_one_stays()

    @needs_root
    @in_namespaces()
    def test_one_that_cannot_get_at_the_jobs_file_is_in_doubt(self):
        self.check("setpriv", f"--reuid={NOBODY}", close_fds=True)
        self.assert_both_stay()

    @in_namespaces()
    def test_so_is_one_that_cannot_write_to_it(self):
        self.check("prlimit", "--fsize=0:unlimited", "unshare", "--ipc")
        self.assert_both_stay()

    @in_namespaces()
    def test_a_keep_counts_for_a_container_that_has_gone_with_its_tracker(self):
        self.check(*NEW_CONTAINER)
        self.main.kill()
        until(lambda: self.cli("sweep") and not (SHM / "other").exists(), "the sweep")
        self.assertTrue((SHM / "kept").exists())
        self.assertEqual(list(SHM.glob(".shmwarden-*/*/jobs/*")), [])

    @in_namespaces()
    def test_a_keep_comes_home_from_a_program_in_another_ipc_namespace(self):
        self.start("--native")
        script = f"from multiprocessing import resource_tracker; {keep('kept')}"
        for words in MAKE_NATIVELY, ["unshare", "--ipc", sys.executable, "-c", script]:
            self.main.do(f"subprocess.run({words}, check=True)")
        self.assert_only_the_kept_one_stays()


class WhenSomethingFails(_Guests):
    def pass_lines(self, count):
        self.main.do(f"for _ in range({count}): {keep('filler')}")
        self.cli("sweep")

    @in_namespaces()
    def test_the_successor_of_a_guests_tracker_hears_the_keep(self):
        self.start()
        self.work(f"new_ipc(); {MAKE_BOTH}")
        self.kill_all(self.guests_trackers())
        self.main.do(keep("kept")).kill()
        until(lambda: self.cli("sweep") and not (SHM / "other").exists(), "the sweep")
        self.assertTrue((SHM / "kept").exists())

    @needs_root
    @in_namespaces()
    def test_that_of_another_user_cannot_and_so_is_in_doubt(self):
        self.start()
        self.work(f"new_user(); {MAKE_BOTH}")
        self.kill_all(self.guests_trackers())
        self.main.do(keep("kept")).kill()
        self.as_nobody("sweep")
        self.assertTrue((SHM / "kept").exists())
        self.assertIn("record-lost", self.as_nobody("ls", "--json"))

    @in_namespaces()
    def test_a_tracker_is_in_doubt_after_the_first_file_was_deleted(self):
        self.start()
        # A journal that is deleted before its tracker has seen it would only leak.
        self.work(f"new_ipc(); {MAKE_BOTH}; subprocess.run(['{self.installed}', 'sweep'])")
        home, trackers, guests = self.scope(), self.trackers(), self.guests_trackers()
        (database,) = set(home.parent.glob("*/state.db")) - {home / "state.db"}
        self.signal(trackers, signal.SIGSTOP)
        shutil.rmtree(home.parent)
        self.signal(trackers, signal.SIGCONT)
        # Once it keeps everything, it may find that it has nothing to come back for.
        until(lambda: database.exists() or not any(map(is_running, guests)), "the guest's tracker")
        self.main.do(f"os.closerange(3, 999); resource_tracker.ensure_running(); {keep('kept')}")
        self.assert_both_stay()

    @needs_root
    @in_namespaces()
    def test_a_stopped_tracker_finds_the_file_in_its_queue(self):
        self.start()
        self.as_nobody("sweep")
        trackers = self.guests_trackers()
        self.signal(trackers, signal.SIGSTOP)
        self.work(f"new_user(); {MAKE_BOTH}")
        self.main.do(keep("kept")).kill()
        self.signal(trackers, signal.SIGCONT)
        self.assert_only_the_kept_one_stays()

    @in_namespaces()
    def test_a_tracker_that_lags_until_the_line_is_gone_is_in_doubt(self):
        self.start()
        self.main.do("make('filler')")
        self.work(f"new_ipc(); {MAKE_BOTH}")
        trackers = self.guests_trackers()
        self.signal(trackers, signal.SIGSTOP)
        self.pass_lines(100)
        self.main.do(keep("kept"))
        for _ in range(10):
            self.pass_lines(1000)
        (file,) = self.job_files()
        self.assertLess(file.stat().st_blocks * 512, min(file.stat().st_size, 2**20))
        self.signal(trackers, signal.SIGCONT)
        self.assert_both_stay()

    @in_namespaces()
    def test_lines_that_were_gone_before_a_guest_came_put_nothing_in_doubt(self):
        self.start()
        self.main.do("make('filler')")
        self.work("new_ipc(); make('early')")
        for _ in range(10):
            self.pass_lines(1000)
        self.work(f"new_ipc(); {MAKE_BOTH}")
        self.main.do(keep("kept"))
        self.assert_only_the_kept_one_stays()

    @in_namespaces()
    def test_a_file_that_release_0_1_has_trimmed_reports_no_loss(self):
        self.start()
        self.work("make('a')")
        (file,) = self.job_files()
        file.chmod(0o600)
        os.truncate(file, 2**17)
        self.end_job()
        self.assert_goes("a")

    def check_a_line_that_cannot_be_written(self, maker, keeper):
        self.start()
        self.work(f"{maker}; {MAKE_BOTH}")
        self.work(f"{keeper}; {keep('kept')}")
        self.assert_both_stay()

    @in_namespaces()
    def test_a_line_that_a_guests_tracker_needs_cannot_be_written(self):
        self.check_a_line_that_cannot_be_written("new_ipc()", "make('own'); limit('FSIZE', 0)")

    @in_namespaces()
    def test_the_first_line_of_all_cannot_be_written(self):
        limits = "limit('FSIZE', 1); limit('NOFILE', 0)"
        self.check_a_line_that_cannot_be_written("pass", limits)
