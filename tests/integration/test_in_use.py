"""What is due, and must wait because somebody still uses it."""

import fcntl
import mmap
import os
import socket
import struct
from pathlib import Path

from tests.support import NEW_CONTAINER, NOBODY, SHM, Case, in_namespaces, needs_root, until

LIBC = "import ctypes, fcntl; c = ctypes.CDLL(None); c.shmat.restype = ctypes.c_void_p"
LAST_USER = ["--lifetime", "last-user"]
WHOLE_FILE = struct.pack("hhqqi", fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0)
LOCKS = {
    "flock": lambda file: fcntl.flock(file, fcntl.LOCK_SH),
    "fcntl": lambda file: fcntl.lockf(file, fcntl.LOCK_EX, 1, 5000),
    "ofd": lambda file: fcntl.fcntl(file, fcntl.F_OFD_SETLK, WHOLE_FILE),
}


class _Waiting(Case):
    def assert_waits(self, name, reason):
        self.assert_stays(name)
        row = self.listed(name)
        self.assertEqual(row["state"], "waiting")
        self.assertIn(reason, row["reason"])
        self.assertIn(reason, self.cli("why", name).stdout)
        self.assertIn(reason, self.cli("doctor", check=False).stdout)


class Seen(_Waiting):
    def native(self, code):
        return self.program(LIBC, run=["--native"]).do(code)

    def test_it_waits_for_a_peer_that_is_not_wrapped_even_across_trackers(self):
        creator = self.native(f"open('{SHM / self.name()}', 'x').write('data')")
        with open(SHM / self.name(), "r+b") as file:
            mapping = mmap.mmap(file.fileno(), 0)
        with mapping:
            creator.kill()
            self.assert_waits(self.name(), "in use")
            self.kill_trackers()
            self.assert_waits(self.name(), "in use")
        self.assert_goes(self.name())

    def test_an_open_or_create_of_a_third_run_finds_the_same_segment(self):
        open_it = f"fd = c.shm_open(b'{self.name()}', os.O_CREAT | os.O_RDWR, 0o600)"
        first, second = self.native(open_it), self.native(open_it)
        first.kill()
        third = self.native(open_it)
        self.assertEqual(third.eval("os.fstat(fd).st_ino"), second.eval("os.fstat(fd).st_ino"))
        second.kill()
        self.assert_stays(self.name())
        third.kill()
        self.assert_goes(self.name())

    @in_namespaces()
    def test_system_v_objects_wait_for_an_attacher_and_for_an_operator(self):
        def count():
            tables = [Path("/proc/sysvipc", kind).read_text() for kind in ("shm", "sem")]
            return sum(table.count("\n") - 1 for table in tables)

        creator = self.native("c.shmget(7, 4096, 0o1600); c.semget(7, 1, 0o1600)")
        peer = self.program(LIBC, run=None).do("c.shmat(c.shmget(7, 0, 0), None, 0)")
        peer.do("assert c.semop(c.semget(7, 0, 0), (ctypes.c_short * 3)(0, 1, 0), 1) == 0")
        creator.kill()
        self.cli("sweep")
        self.assertEqual(count(), 2)
        peer.kill()
        until(lambda: count() == 0, "both to go")

    def test_what_a_program_registered_does_not_wait(self):
        creator = self.holder(run=["--native"])
        with open(SHM / self.name()):
            creator.kill()
            self.assert_goes(self.name())


class LastUser(_Waiting):
    @in_namespaces()
    def test_a_user_in_another_container_counts(self):
        creator = self.holder(run=LAST_USER)
        user = self.program(prefix=NEW_CONTAINER).do(f"held = SharedMemory({self.name()!r})")
        creator.kill()
        self.assert_waits(self.name(), "in use")
        user.finish()
        self.assert_goes(self.name())

    def test_a_fortified_open_is_an_attach(self):
        self.holder(run=LAST_USER)
        user = self.program(LIBC, run=["--native"])
        user.do(f"os.close(getattr(c, '__open_2')(b'{SHM / self.name()}', os.O_RDONLY))")
        self.assertEqual(self.listed(self.name())["attachers"], [user.pid])


class Locks(_Waiting):
    def tracked(self, kind, path):
        owner = self.background("cat")
        self.cli("track", kind, path, "--pid", owner.pid)
        return owner

    def test_a_file_waits_for_every_sort_of_lock_however_often_it_is_tried(self):
        tracker = self.connect()
        for sort, lock in LOCKS.items():
            with self.subTest(sort), open(self.dir / sort, "w+") as file:
                owner = self.tracked("file", file.name)
                lock(file)
                owner.kill(), owner.wait()
                for _ in range(100):
                    tracker.must("sweep")
                self.assert_waits(file.name, "locked")
            self.assert_goes(self.dir / sort)

    def test_a_lock_that_passes_from_the_dead_owner_to_a_waiter_keeps_it(self):
        for _ in range(5):
            path = self.dir / "lock"
            take = f"file = open('{path}', 'a'); fcntl.flock(file, fcntl.LOCK_EX)"
            owner = self.program(LIBC).do(take)
            self.cli("track", "file", path, "--pid", owner.pid)
            waiter = self.program(LIBC, run=None).do("")
            waiter.begin(take)
            until(lambda: f"WRITE {waiter.pid} " in Path("/proc/locks").read_text())  # noqa: B023
            owner.kill()
            waiter.reply()
            self.assert_stays(path)
            waiter.kill()
            self.assert_goes(path)

    def test_a_file_that_shuts_out_its_user_is_probed_all_the_same(self):
        powerless = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else []
        self.program(prefix=powerless).do("consume(make())")
        with open(self.dir / "lock", "w") as file:
            os.chmod(file.name, 0)
            owner = self.tracked("file", file.name)
            LOCKS["fcntl"](file)
            owner.kill(), owner.wait()
            self.assert_stays(file.name)
        self.assert_goes(self.dir / "lock")

    def test_a_directory_waits_for_a_lock_in_it(self):
        (self.dir / "store").mkdir()
        owner = self.tracked("dir", self.dir / "store")
        with open(self.dir / "store/LOCK", "w+") as file:
            LOCKS["fcntl"](file)
            owner.kill(), owner.wait()
            self.assert_waits(self.dir / "store", "locked")
        self.assert_goes(self.dir / "store")


class Directories(Case):
    def clean(self):
        self.cli("clean", "--older-than", 0, "--yes", "place", check=False)
        return not (SHM / "place").exists()

    @in_namespaces()
    def test_clean_spares_one_with_a_bound_socket_or_a_process_in_it(self):
        (SHM / "place/deep").mkdir(parents=True)
        for sort in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
            with socket.socket(socket.AF_UNIX, sort) as server:
                server.bind(f"{SHM}/place/deep/{sort}")
                self.assertFalse(self.clean())
        inside = self.background("cat", cwd=SHM / "place/deep")
        self.assertFalse(self.clean())
        inside.kill(), inside.wait()
        self.assertTrue(self.clean())

    def reclaim(self, path):
        owner = self.background("cat")
        self.cli("track", "dir", path, "--pid", owner.pid)
        owner.kill(), owner.wait()
        self.cli("sweep")
        return [row["name"] for row in self.query("history")]

    def test_one_of_any_depth_goes(self):
        (self.dir / "top").mkdir()
        self.command("mkdir", "-p", "top/" + "d/" * 600)
        self.assertEqual(self.reclaim(self.dir / "top"), [str(self.dir / "top")])
        self.assertEqual(os.listdir(self.dir), ["state"])

    @needs_root
    def test_one_that_stays_is_kept_and_not_in_the_history(self):
        (self.dir / "top").mkdir()
        (self.dir / "top/theirs").touch()
        os.chown(self.dir / "top/theirs", NOBODY, NOBODY)
        self.assertEqual(self.reclaim(self.dir / "top"), [])
        self.assertTrue((self.dir / "top/theirs").exists())
        self.assertIn("another user's file", self.cli("why", self.dir / "top").stdout)
