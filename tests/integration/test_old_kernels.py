"""Old kernels and sandboxes, for which seccomp stands in: each fault alone, and all together."""

import contextlib
import itertools
import json
import os
import signal
import socket
import time
from pathlib import Path

from tests.support import BIN, SHM, Case, in_namespaces, until
from tests.support.kinds import DEFINITIONS
from tests.support.seen import RAW
from tests.support.tracing import stepped

from .test_kill_points import _Victims

EVERYTHING = "pidfd_open,close_range,statx,name_to_handle_at,inotify_init,tmpfile,fallocate"
JOBLIB = """
    def tell(verb, path, kind):
        resource_tracker._resource_tracker._send(verb, str(path), kind)
"""
# A worker that speaks as the stock tracker's clients do.
WITHOUT_SHIM = """
def register_by_line(name):
    os.write(resource_tracker.getfd(), f"REGISTER:/{name}:shared_memory\\n".encode())
"""


def can_examine_every_process():
    outermost = os.readlink("/proc/self/ns/pid") == "pid:[4026531836]"
    return outermost and os.path.exists("/proc/1/cwd")


class _Denied(Case):
    """All that the test starts, and so each tracker, lacks FAULTS."""

    FAULTS = ""

    def command(self, *words, **options):
        return super().command(BIN / "deny", self.FAULTS, *words, **options)

    def background(self, *words, **options):
        return super().background(BIN / "deny", self.FAULTS, *words, **options)

    def program(self, definitions="", *, prefix=(), **how):
        return super().program(definitions, prefix=[BIN / "deny", self.FAULTS, *prefix], **how)

    def assert_goes_if_its_use_is_known(self, name):
        if "lease" not in self.FAULTS or can_examine_every_process():
            self.assert_goes(name)
        else:
            self.assert_is_kept_for_a_hidden_user(name)

    def assert_is_kept_for_a_hidden_user(self, name):
        until(lambda: self.listed(name).get("doubt") == "not-removable", "the tracker to give up")
        self.assertIn("may hide a user", self.listed(name)["reason"])
        self.assert_stays(name)

    def shm_path(self, suffix):
        return SHM / self.name(suffix)


class _Promises(_Denied):
    FALLBACKS = ()

    def test_doctor_names_the_fallbacks_and_finds_no_problem(self):
        findings = json.loads(self.cli("doctor", "--json").stdout)
        notes = {one["check"] for one in findings if one["status"] == "note"}
        self.assertLessEqual(set(self.FALLBACKS), notes)

    def test_a_creators_death_removes_its_segment_and_nothing_else(self):
        creator, replaced = self.holder("a"), self.holder("b")
        self.program().do(f"SharedMemory({self.name('a')!r})").kill()
        self.assert_stays(self.name("a"))
        self.shm_path("b").unlink()
        self.segment("b")
        creator.kill(), replaced.kill()
        self.assert_goes(self.name("a"))
        self.assert_stays(self.name("b"))

    def test_a_group_that_dies_with_its_tracker_leaves_nothing(self):
        main = self.holder("main").do(f"""
            mp.current_process()._config['semprefix'] = '/{self.tag}'
            pool = mp.get_context('spawn').Pool(1); pool.apply(make, [{self.name("worker")!r}])
            import shmwarden; own = shmwarden.SharedMemory({self.name("own")!r}, True, 9)
        """)
        worker = main.eval("pool._pool[0].pid")
        self.assertGreater(len(list(SHM.glob(f"*{self.tag}*"))), 3)
        self.kill_trackers(main.pid, worker)
        self.cli("sweep")
        until(lambda: not list(SHM.glob(f"*{self.tag}*")), "all of them to go")
        self.assertEqual(main.stderr, "")

    def test_an_exec_ends_ownership(self):
        self.holder().begin("os.execv('/bin/cat', ['cat'])")
        self.assert_goes(self.name())

    def test_a_job_lasts_as_long_as_a_worker_that_never_spoke(self):
        main = self.program(f"def work(): make({self.name()!r}); os.fork() and os._exit(0); park()")
        main.do("worker = mp.get_context('fork').Process(target=work); worker.start()")
        main.do("os.waitpid(worker.pid, 0)").kill()
        self.assert_stays(self.name())
        os.killpg(main.pid, signal.SIGKILL)
        self.assert_goes(self.name())

    def test_a_dead_holders_lock_passes_to_its_waiter_and_then_goes(self):
        lock = f"import shmwarden; shmwarden.Lock({str(self.dir / 'lock')!r}).acquire()"
        holder, waiter = self.program().do(lock), self.program().do("")
        waiter.begin(lock)
        self.assert_stays(self.dir / "lock.0")
        self.assertFalse(waiter.has_replied())
        holder.kill()
        waiter.reply()
        self.assert_stays(self.dir / "lock.0")
        waiter.kill()
        self.assert_goes(self.dir / "lock.0")
        self.assertEqual(list(self.dir.glob(".shmwarden-*")), [])

    def test_a_seen_segment_waits_for_a_reader_that_is_not_wrapped(self):
        maker = self.program(RAW, run=["--native"]).do(f"raw({self.name()!r})")
        with self.shm_path("a").open("rb"):
            maker.kill()
            until(lambda: self.listed(self.name())["state"] == "waiting", "the tracker to look")
            self.assert_stays(self.name())
        self.assert_goes_if_its_use_is_known(self.name())


class _WithoutBirthTimes(_Promises):
    def test_joblibs_arrays_go_at_zero_and_its_folder_with_its_owner(self):
        main = self.program(JOBLIB)
        folder = self.shm_path("folder")
        main.do(f"folder = {str(folder)!r}; tell('REGISTER', folder, 'folder'); os.mkdir(folder)")
        (self.dir / "on-disk").mkdir()
        for array in (folder / "array", self.dir / "on-disk/array"):
            main.do(f"path = {str(array)!r}; tell('REGISTER', path, 'file')")
            main.do("open(path, 'w').write('data'); tell('REGISTER', path, 'file')")
            main.do("open(path).read(); tell('MAYBE_UNLINK', path, 'file')")
            self.assert_stays(array)
            main.do("tell('MAYBE_UNLINK', path, 'file')")
            self.assert_goes(array)
        main.do("tell('REGISTER', folder + '/last', 'file'); open(folder + '/last', 'w')").kill()
        self.assert_goes(folder)

    def test_an_older_file_that_is_moved_to_an_expected_place_stays_though_it_is_used(self):
        older, place = SHM / self.segment("older"), self.shm_path("expected")
        await_tick_after(older)
        main = self.program(JOBLIB).do(f"tell('REGISTER', {str(place)!r}, 'file')")
        older.rename(place)
        until(lambda: self.listed(place).get("doubt") == "birth-unknown", "the tracker to look")
        place.touch()
        main.kill()
        self.assert_stays(place)

    def test_so_does_an_older_directory_that_is_used_before_the_tracker_looks(self):
        older, place = self.shm_path("older"), self.shm_path("expected")
        older.mkdir(), (older / "data").touch()
        await_tick_after(older / "data")
        main = self.program(JOBLIB).do(f"make({self.name()!r})")
        tracker = self.tracker()
        self.signal([tracker], signal.SIGSTOP)
        try:
            main.do(f"tell('REGISTER', {str(place)!r}, 'folder')")
            older.rename(place), (place / "new").touch(), os.utime(place)
        finally:
            self.signal([tracker], signal.SIGCONT)
        main.kill()
        self.assert_stays(place / "data")

    def test_a_worker_without_the_shim_loses_what_it_made_and_not_what_it_wrote_to(self):
        older = self.segment("older")
        main = self.program(RAW + WITHOUT_SHIM, run=["--no-preload"])
        main.do("resource_tracker.ensure_running()")
        self.cli("sweep")
        (SHM / older).touch()  # As an attach and a write do, this renews all of its times.
        main.do(f"raw({self.name('made')!r})")
        main.do(f"register_by_line({self.name('made')!r}); register_by_line({older!r})").kill()
        self.assert_goes(self.name("made"))
        self.assert_stays(older)

    def test_a_rename_passes_on_the_runs_own_file_and_not_a_strangers(self):
        older = SHM / self.segment("older")
        maker = self.program(RAW, run=["--native"]).do(f"raw({self.name('made')!r})")
        older.touch()
        for name in (older, self.shm_path("made")):
            maker.do(f"os.rename('{name}', '{name}-moved')")
        maker.kill()
        self.assert_goes(self.name("made-moved"))
        self.assert_stays(self.name("older-moved"))

    @in_namespaces()
    def test_a_directorys_removal_crosses_no_mount_of_its_own_file_system(self):
        for directory in ("scratch/deep/deeper", "scratch/mounted", "precious"):
            (SHM / directory).mkdir(parents=True)
        (SHM / "precious/data").touch()
        self.command("mount", "--bind", SHM / "precious", SHM / "scratch/mounted")
        owner = self.background("cat")
        refused = self.cli("track", "dir", SHM / "scratch/mounted", "--pid", owner.pid, check=False)
        self.assertIn("mount point", refused.stderr)
        self.cli("track", "dir", SHM / "scratch", "--pid", owner.pid)
        owner.kill(), owner.wait()
        self.assert_goes("scratch/deep")
        self.assert_stays("precious/data")


def await_tick_after(path):
    """Files are dated by CLOCK_REALTIME_COARSE, whose number is 5."""
    until(lambda: time.clock_gettime_ns(5) > path.stat().st_ctime_ns, "the clock to move on")


class WithoutPidfds(_Promises):
    FAULTS, FALLBACKS = "pidfd_open,close_range", ("pidfd",)

    def test_the_tracker_says_that_it_polls(self):
        self.holder()
        self.assertIn("polling", self.query("status")["warnings"][0])


class WithoutStatx(_WithoutBirthTimes):
    FAULTS, FALLBACKS = "statx", ("statx", "birth times", "mount numbers")


class WithStatxForbidden(_WithoutBirthTimes):
    FAULTS, FALLBACKS = "statx_forbidden,name_to_handle_at", ("statx", "file handles")


class WithoutFileHandles(_Promises):
    FAULTS, FALLBACKS = "name_to_handle_at,fallocate", ("file handles",)


class WithoutInotify(_Promises):
    FAULTS, FALLBACKS = "inotify_init", ("inotify",)

    def test_the_tracker_names_the_call(self):
        self.holder()
        self.assertIn(self.FAULTS, self.query("status")["warnings"][0])


class WithoutInotifyWatches(WithoutInotify):
    FAULTS = "inotify_add_watch"


class WithoutNamelessFiles(_Promises):
    FAULTS, FALLBACKS = "tmpfile", ("O_TMPFILE",)


class WithLeasesOfLinux4(_Promises):
    FAULTS, FALLBACKS = "write_lease", ("leases",)

    def test_a_writer_that_no_process_shows_is_waited_for(self):
        maker = self.program(RAW, run=["--native"]).do(f"raw({self.name()!r})")
        with hidden_descriptor(self.shm_path("a"), os.O_RDWR):
            maker.kill()
            until(lambda: self.listed(self.name())["state"] == "waiting", "the tracker to look")
        self.assert_goes_if_its_use_is_known(self.name())

    @in_namespaces()
    def test_a_seen_segment_is_kept_where_a_reader_can_hide(self):
        maker = self.program(RAW, run=["--native"]).do(f"raw({self.name()!r})")
        with hidden_descriptor(self.shm_path("a"), os.O_RDONLY):
            maker.kill()
            self.assert_is_kept_for_a_hidden_user(self.name())

    @in_namespaces()
    def test_clean_takes_nothing_where_a_reader_can_hide(self):
        path = SHM / self.segment()
        with hidden_descriptor(path, os.O_RDONLY):
            done = self.cli("clean", "--older-than", "0", "--yes", self.name())
        self.assertIn("a user cannot be ruled out: 1", done.stdout)
        self.assert_stays(path)


@contextlib.contextmanager
def hidden_descriptor(path, flags):
    """It waits in a socket, as if its process were in another container."""
    sender, receiver = socket.socketpair()
    with sender, receiver:
        descriptor = os.open(path, flags)
        socket.send_fds(sender, [b"."], [descriptor])
        os.close(descriptor)
        yield


class WithoutAnyOfThem(_WithoutBirthTimes):
    FAULTS = EVERYTHING
    FALLBACKS = ("pidfd", "statx", "birth times", "file handles", "inotify", "O_TMPFILE")

    def test_a_file_on_disk_that_is_made_again_is_spared(self):
        owner = self.program(DEFINITIONS)
        owner.do("""for name in map(str, range(20)):
            lib.shmwarden_close(create('file', name)); os.unlink(name); open(name, 'x').close()""")
        owner.kill()
        self.cli("sweep")
        self.assertEqual([name for name in range(20) if not (self.dir / str(name)).exists()], [])

    def test_a_release_spares_the_lock_of_a_successor(self):
        lock = (
            f"import shmwarden; lock = shmwarden.Lock({str(self.dir / 'lock')!r}); lock.acquire()"
        )
        first = self.program().do(lock)
        second = self.program().do("import shmwarden; shmwarden.resources()")
        (self.dir / "lock.0").unlink()
        second.do(lock)
        first.do("lock.release()").kill()
        self.assert_stays(self.dir / "lock.0")

    def test_a_release_needs_no_free_descriptor(self):
        for path in (self.dir / "lock", self.shm_path("lock")):
            holder = self.program().do(f"import shmwarden; lock = shmwarden.Lock({str(path)!r})")
            holder.do("""
                import resource; lock.acquire()
                resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3)); lock.release()
            """)
            self.assertFalse(os.path.exists(f"{path}.0"))

    @in_namespaces()
    def test_a_segment_of_a_later_tmpfs_is_not_taken_for_the_same_one(self):
        self.env["SHMWARDEN_DIR"] = str(self.dir / "state")
        mount = ["mount", "-t", "tmpfs", "tmpfs", SHM]
        self.command(*mount)
        owner = self.holder()
        number = self.shm_path("a").stat().st_ino
        self.kill_trackers(owner.pid)
        self.command("umount", SHM), self.command(*mount)
        self.assertEqual((SHM / self.segment()).stat().st_ino, number)
        self.assert_stays(self.name())

    def test_an_unregister_from_outside_the_sandbox_is_heard(self):
        self.cli("sweep")
        owner = Case.program(self, DEFINITIONS).do("import shmwarden")
        self.cli("track", "shm", self.segment(), "--pid", owner.pid)
        owner.do(f"shmwarden.keep('shm', {self.name()!r})").kill()
        self.assert_stays(self.name())


class WithoutLeasesEither(_Promises):
    """It stands apart since it keeps what is seen, which would hide the other fallbacks' work."""

    FAULTS, FALLBACKS = f"{EVERYTHING},lease", (*WithoutAnyOfThem.FALLBACKS, "leases")


class WhereIdentitiesRepeat(_Denied):
    """On a disk, with neither call, a new file can look just like the last one of its name."""

    FAULTS = "statx,name_to_handle_at"

    def check_each_moment(self, kind, create, remove):
        if self.command("stat", "-fc", "%T", ".").stdout == "tmpfs\n":
            self.skipTest("the test's directory is in memory, where numbers do not repeat")
        # In the foreground, since a user may only be allowed to trace their own descendants.
        self.serve()
        tracker, path = self.tracker(), self.dir / "name"
        for calls_before in itertools.count():
            create(path)
            owner = self.background("cat")
            self.cli("track", kind, path, "--pid", owner.pid)
            with stepped(tracker) as step:
                owner.kill(), owner.communicate()
                is_at_work = all(step() for _ in range(calls_before))
                remove(path)
                # That is an open and a stat, which first tries statx.
                all(step() for _ in range(3))
                create(path)
            self.assert_stays(path)
            remove(path)
            if not is_at_work:
                break
        self.assertGreater(calls_before, 20)

    def test_a_successor_is_spared_though_the_name_was_free_when_the_tracker_looked(self):
        self.check_each_moment("file", Path.touch, Path.unlink)

    def test_so_is_a_directory(self):
        self.check_each_moment("dir", Path.mkdir, Path.rmdir)

    @in_namespaces()
    def test_so_is_a_segment_where_dev_shm_is_a_plain_directory(self):
        (self.dir / "shm").mkdir()
        self.command("mount", "--bind", self.dir / "shm", SHM)
        self.env["SHMWARDEN_DIR"] = str(self.dir / "state")
        self.addCleanup(self.command, "umount", "--lazy", SHM)
        owner = self.holder()
        owner.do(f"os.unlink('{self.shm_path('a')}')")
        self.segment()
        owner.kill()
        self.assert_stays(self.name())
        findings = json.loads(self.cli("doctor", "--json", check=False).stdout)
        self.assertIn(("segments", "note"), [(one["check"], one["status"]) for one in findings])


class InMixedSandboxes(Case):
    def holder_without(self, faults, suffix):
        return self.holder(suffix, prefix=[BIN / "deny", faults])

    def test_a_sandboxed_programs_tracker_makes_way_for_one_that_can_serve_all(self):
        first = self.holder_without("statx,name_to_handle_at", "a")
        second = self.holder_without("name_to_handle_at", "b")
        third = self.holder("c")
        tracker = self.tracker()
        fourth = self.holder_without("name_to_handle_at", "d")
        self.assertEqual(self.tracker(), tracker)
        for suffix, holder in zip("abcd", (first, second, third, fourth)):
            self.assert_stays(self.name(suffix))
            self.assertEqual(holder.stderr, "")
            holder.kill()
            self.assert_goes(self.name(suffix))

    def test_two_that_each_lack_something_do_not_take_turns(self):
        self.holder_without("statx", "a")
        tracker = self.tracker()
        self.holder_without("name_to_handle_at", "b")
        self.assertEqual(self.tracker(), tracker)


class KillsWithoutAnyOfThem(_Denied, _Victims):
    FAULTS = EVERYTHING

    @in_namespaces()
    def test_no_kill_in_a_create_leaves_the_object_or_its_draft(self):
        def is_anything_left():
            return [path for path in SHM.iterdir() if path.name != ".shmwarden-test"]

        for code in ("make('a')", "create('shm', '/a')", "create('dir', '/dev/shm/a')"):
            with self.subTest(code):
                self.kill_at_each_step(code, is_anything_left)


class UnderAnEmulator(_Denied):
    FAULTS = "quiet_clone"

    def test_the_tracker_starts(self):
        program = self.holder()
        program.kill()
        self.assert_goes(self.name())
        self.assertEqual(program.stderr, "")

    def test_it_starts_below_a_subreaper_too(self):
        program = self.program(run=["--no-preload"])
        program.do(f"import ctypes; ctypes.CDLL(None).prctl(36, 1); make({self.name()!r})").kill()
        self.assert_goes(self.name())
        self.assertEqual(program.stderr, "")
