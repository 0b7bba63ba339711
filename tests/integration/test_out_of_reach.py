"""Programs that change their user, their root or their mounts after they have begun to track."""

import contextlib
import os
import shutil
import signal
from pathlib import Path

from tests.support import (
    NOBODY,
    SHM,
    SHMWARDEN,
    Case,
    await_check_up,
    in_namespaces,
    keep,
    needs_root,
    until,
)

DROP_RIGHTS = f"os.setuid({NOBODY})"
USE_UP_DESCRIPTORS = "import resource; resource.setrlimit(7, (0, 0))"
FOR_A_WHILE_NO_DESCRIPTORS = (
    "import resource; limits = resource.getrlimit(7); resource.setrlimit(7, (0, limits[1]))",
    "resource.setrlimit(7, limits)",
)
ON_THE_SOCKET = {"SHMWARDEN_TRANSPORT": "socket"}
NEW_IPC = "import ctypes; assert ctypes.CDLL(None).unshare(0x8000000) == 0"
# As mlockall would, for which an ordinary user's limit is too low.
LOCK_THE_FLAG = (
    "import ctypes; (line,) = (one for one in open('/proc/self/maps') if '.flag' in one); "
    "start, ON_FAULT = ctypes.c_void_p(int(line.split('-')[0], 16)), 1; "
    "ctypes.CDLL(None).mprotect(start, 1, 1); "
    "assert ctypes.CDLL(None).mlock2(start, 1, ON_FAULT) == 0"
)
COVER = """
    import ctypes
    def cover(directory):
        libc, NEWNS, PRIVATE_ALL = ctypes.CDLL(None), 0x20000, 0x44000
        assert libc.unshare(NEWNS) == 0 and libc.mount(None, b"/", None, PRIVATE_ALL, None) == 0
        assert libc.mount(b"tmpfs", directory.encode(), b"tmpfs", 0, None) == 0
"""
# Another thread takes the commands from here on.
END_MAIN_THREAD = r"""
import ctypes, threading
def serve():
    os.write(1, b"[true, null]\n")
    for line in sys.stdin:
        exec(json.loads(line)[1], globals())
        os.write(1, b"[true, null]\n")
threading.Thread(target=serve).start()
ctypes.CDLL(None).syscall({"x86_64": 60, "aarch64": 93}[os.uname().machine], 0)
"""


class _OutOfReach(Case):
    def change_root(self):
        (self.dir / f"root{self.dir}").mkdir(parents=True)
        return f"os.chroot('{self.dir}/root')"


class WithItsJournal(_OutOfReach):
    def check_that_it_can_still_keep(self, change):
        program = self.holder().do(f"make({self.name('b')!r})").do(change)
        await_check_up()
        program.do(keep(self.name())).kill()
        self.assert_goes(self.name("b"))
        self.assert_stays(self.name())

    @needs_root
    def test_a_program_that_has_dropped_its_rights(self):
        self.check_that_it_can_still_keep(DROP_RIGHTS)

    @in_namespaces()
    def test_a_program_that_has_changed_its_root(self):
        self.check_that_it_can_still_keep(self.change_root())

    def test_a_program_that_has_no_descriptor_left(self):
        self.check_that_it_can_still_keep(USE_UP_DESCRIPTORS)


class WithoutItsJournal(_OutOfReach):
    def lose_the_journal(self):
        """A tracker that had the file open could still read it, so this also replaces that one."""
        self.cli("sweep")
        database = self.scope() / "state.db"
        shutil.rmtree(self.scope().parent, ignore_errors=True)
        until(database.exists, "the new database")
        self.cli("sweep")
        self.kill_trackers()

    def check_that_its_keep_counts(self, program, change):
        program.do(change).do(keep(self.name())).kill()
        self.assert_stays(self.name())
        self.assertEqual(self.listed(self.name())["state"], "kept")
        self.assertEqual(list(SHM.glob(f".shmwarden-lost-*-{program.pid}-*")), [])

    def check_after_a_wipe(self, change):
        program = self.holder()
        self.lose_the_journal()
        self.check_that_its_keep_counts(program, change)

    @needs_root
    def test_a_program_that_has_dropped_its_rights(self):
        self.check_after_a_wipe(DROP_RIGHTS)

    def test_a_program_that_has_no_descriptor_left(self):
        self.check_after_a_wipe(USE_UP_DESCRIPTORS)

    def test_a_program_whose_main_thread_has_ended(self):
        program = self.holder().do(END_MAIN_THREAD)
        self.lose_the_journal()
        self.check_that_its_keep_counts(program, "")

    @in_namespaces()
    def test_a_program_that_has_changed_its_root(self):
        program = self.holder().do(self.change_root())
        self.lose_the_journal()
        self.check_that_its_keep_counts(program, "")

    @needs_root
    def test_a_program_on_the_socket_that_has_dropped_its_rights(self):
        program = self.holder(env=ON_THE_SOCKET)
        self.check_that_its_keep_counts(program, DROP_RIGHTS)

    def check_that_it_can_keep_unseen(self, change, env):
        """A running tracker would see the move, so this one is stopped until the program's end."""
        program, trackers = self.holder(definitions=COVER, env=env), self.trackers()
        self.signal(trackers, signal.SIGSTOP)
        program.do(change).do(keep(self.name())).kill()
        self.signal(trackers, signal.SIGCONT)
        self.assert_stays(self.name())
        self.assertEqual(self.listed(self.name())["doubt"], "record-lost")
        until(lambda: not self.flags(), "the flag to be removed")

    def flags(self):
        return list(self.scope().glob("journals/*.flag"))

    @in_namespaces()
    def test_a_program_on_the_socket_that_has_changed_its_root(self):
        self.check_that_it_can_keep_unseen(self.change_root(), ON_THE_SOCKET)

    @in_namespaces()
    def test_a_program_on_the_socket_that_has_given_up_all_that_it_could(self):
        steps = [LOCK_THE_FLAG, "import resource", self.change_root(), USE_UP_DESCRIPTORS]
        self.check_that_it_can_keep_unseen("; ".join(steps), ON_THE_SOCKET)

    @in_namespaces("8m")
    def test_a_program_that_had_no_room_for_a_journal_and_has_another_shm_now(self):
        del self.env["SHMWARDEN_DIR"]
        self.holder("b")
        with contextlib.suppress(OSError), open(SHM / "filler", "wb", 0) as filler:
            while True:
                filler.write(bytes(4096))
        self.check_that_it_can_keep_unseen(f"cover('{SHM}')", {})

    @in_namespaces()
    def test_a_program_on_the_socket_whose_container_is_swept(self):
        program, scope = self.holder(env=ON_THE_SOCKET), self.scope()
        self.signal(self.trackers(), signal.SIGSTOP)
        self.kill_trackers(program.do(self.change_root()).do(keep(self.name())).pid)
        self.command("unshare", "--ipc", SHMWARDEN, "sweep")
        self.assertFalse(scope.exists())
        self.assert_stays(self.name())

    @in_namespaces()
    def test_a_program_on_the_socket_that_moves_twice(self):
        del self.env["SHMWARDEN_DIR"]
        program = self.holder("b", definitions=COVER, env=ON_THE_SOCKET)
        program.do(f"cover('{SHM}'); make({self.name()!r})")
        # This keeps the new /dev/shm within our reach.
        shm = os.open(f"/proc/{program.pid}/root{SHM}", os.O_RDONLY)
        self.addCleanup(os.close, shm)
        shm, trackers = Path(f"/proc/self/fd/{shm}"), self.trackers()
        self.signal(trackers, signal.SIGSTOP)
        program.do(self.change_root()).do(keep(self.name())).kill()
        self.assertEqual(len(list(shm.glob(".shmwarden-*/*/journals/*.flag"))), 1)
        self.signal(trackers, signal.SIGCONT)
        until(lambda: not list(shm.glob(".shmwarden-*/*/journals/*")), "its end to be known")
        self.assertTrue((shm / self.name()).exists())

    def check_that_it_can_keep_straight_after_a_move(self, program):
        program.do(f"{self.change_root()}; {keep(self.name())}").kill()
        self.assert_stays(self.name())

    def holder_that_can_size_no_file(self):
        self.holder("b")
        program = self.program(COVER, prefix=["prlimit", "--fsize=0"])
        return program.do(f"resource_tracker.register('/{self.segment()}', 'shared_memory')")

    @in_namespaces()
    def test_a_program_whose_flag_is_empty(self):
        self.check_that_it_can_keep_straight_after_a_move(self.holder_that_can_size_no_file())

    @needs_root
    @in_namespaces()
    def test_such_a_flag_still_stands_in_for_a_note(self):
        program = self.holder_that_can_size_no_file()
        program.do(f"os.chmod('{SHM}', 0o755); {DROP_RIGHTS}").do(keep(self.name())).kill()
        self.assert_stays(self.name())

    @in_namespaces()
    def test_a_program_whose_flag_cannot_be_raised(self):
        (self.dir / "ram").mkdir()
        self.command("mount", "-t", "ramfs", "-o", "mode=700", "ramfs", self.dir / "ram")
        self.addCleanup(self.command, "umount", "--lazy", self.dir / "ram")
        self.env["SHMWARDEN_DIR"] = str(self.dir / "ram/state")
        self.check_that_it_can_keep_straight_after_a_move(self.holder(env=ON_THE_SOCKET))

    def exec_a_maker(self, program, transport):
        source = (
            "import sys; from multiprocessing.shared_memory import SharedMemory; "
            f"SharedMemory({self.name('b')!r}, True, 9); print('[true, null]', flush=True); input()"
        )
        program.do(f"os.environ['SHMWARDEN_TRANSPORT'] = {transport!r}")
        program.do(f"os.execv(sys.executable, [sys.executable, '-c', {source!r}])")

    def check_that_its_keep_outlasts_an_exec(self, leave, come_back, transport):
        program = self.holder(env=ON_THE_SOCKET).do(leave).do(keep(self.name())).do(come_back)
        self.exec_a_maker(program, transport)
        self.assert_stays(self.name())

    def check_that_a_journal_does_not_overtake(self, step):
        program, trackers = self.holder(env=ON_THE_SOCKET), self.trackers()
        self.signal(trackers, signal.SIGSTOP)
        await_check_up()
        self.exec_a_maker(program.do(step), "journal")
        self.signal(trackers, signal.SIGCONT)
        self.assert_stays(self.name("b"))

    def test_a_keep_that_waits_in_the_socket_across_an_exec_counts(self):
        self.check_that_a_journal_does_not_overtake(keep(self.name()))
        self.assert_stays(self.name())

    def test_a_join_that_waits_there_does_not_end_the_new_program(self):
        self.check_that_a_journal_does_not_overtake(f"SharedMemory({self.segment('c')!r}).close()")

    def test_a_note_from_before_an_exec_counts(self):
        self.check_that_its_keep_outlasts_an_exec(*FOR_A_WHILE_NO_DESCRIPTORS, "socket")

    def test_also_if_the_new_program_has_a_journal(self):
        self.check_that_its_keep_outlasts_an_exec(*FOR_A_WHILE_NO_DESCRIPTORS, "journal")

    @in_namespaces()
    def test_so_does_a_flag(self):
        leave = f"home = os.open('/', os.O_RDONLY); {self.change_root()}"
        self.check_that_its_keep_outlasts_an_exec(leave, "os.chdir(home); os.chroot('.')", "socket")

    @needs_root
    @in_namespaces()
    def test_a_program_that_can_make_no_note(self):
        self.check_that_it_can_keep_unseen(
            f"os.chmod('{SHM}', 0o755); {DROP_RIGHTS}", ON_THE_SOCKET
        )

    def test_the_flag_of_a_program_that_no_tracker_knew_is_removed(self):
        self.holder("b", env=ON_THE_SOCKET)
        (live,), dead = self.flags(), self.program()
        dead.kill()
        stray = live.with_name(f"{dead.pid}-1.flag")
        stray.touch()
        os.utime(stray, (0, 0))
        self.kill_trackers()
        self.cli("sweep")
        self.assertEqual(self.flags(), [live])

    @in_namespaces()
    def test_a_program_on_the_socket_that_has_moved_and_keeps_nothing_is_reclaimed(self):
        program, trackers = self.holder(env=ON_THE_SOCKET), self.trackers()
        self.assertEqual(len(self.flags()), 1)
        self.signal(trackers, signal.SIGSTOP)
        program.do(self.change_root()).kill()
        self.signal(trackers, signal.SIGCONT)
        self.assert_goes(self.name())
        until(lambda: not self.flags(), "the flag to be removed")

    @needs_root
    def test_a_create_that_was_never_heard_puts_nothing_in_doubt(self):
        program = self.holder(env=ON_THE_SOCKET).do(DROP_RIGHTS)
        program.do(f"SharedMemory({self.name('b')!r}, True, 9).unlink()").kill()
        self.assert_goes(self.name())

    @needs_root
    def test_one_that_keeps_nothing_is_reclaimed(self):
        program = self.holder().do(DROP_RIGHTS)
        self.lose_the_journal()
        program.kill()
        self.cli("sweep")
        self.assert_goes(self.name())


class Workers(_OutOfReach):
    def check_that_it_can_keep_for_its_job(self, change):
        main = self.holder().do(f"make({self.name('b')!r})")
        main.do(f"if os.fork() == 0: {change}; {keep(self.name())}; os._exit(0)\nos.wait()").kill()
        self.assert_goes(self.name("b"))
        self.assert_stays(self.name())

    @needs_root
    def test_one_that_has_dropped_its_rights(self):
        self.check_that_it_can_keep_for_its_job(DROP_RIGHTS)

    @in_namespaces()
    def test_one_that_has_changed_its_root(self):
        self.check_that_it_can_keep_for_its_job(self.change_root())

    @in_namespaces()
    def test_one_that_has_a_tracker_of_its_own(self):
        self.check_that_it_can_keep_for_its_job(NEW_IPC)

    def test_one_that_has_no_descriptor_left(self):
        self.check_that_it_can_keep_for_its_job(USE_UP_DESCRIPTORS)

    def test_the_descriptor_for_them_is_open_again_after_the_program_has_closed_it(self):
        main = self.holder().do("resource_tracker.ensure_running(); fd = resource_tracker.getfd()")
        # The library's new descriptor and its copy then get the numbers that the old ones had.
        main.do("os.close(fd); os.close(fd - 1)")
        self.assertEqual(main.eval("resource_tracker.getfd()"), main.eval("fd"))
        self.assertIn("/jobs/", main.eval("os.readlink(f'/proc/self/fd/{fd}')"))

    def check_that_one_on_the_socket_can_keep_its_own(self, before, after):
        main = self.holder("b", definitions=COVER, env=ON_THE_SOCKET)
        root = self.scope().parent
        work = f"{before}; make({self.name()!r}); {after}; {keep(self.name())}"
        main.do(f"if os.fork() == 0: {work}; os._exit(0)\nassert os.wait()[1] == 0").kill()
        until(lambda: not list(root.glob("*/jobs/*")), "the job to end in every scope")
        self.assert_stays(self.name())

    @in_namespaces()
    def test_one_that_can_no_longer_reach_its_own_tracker(self):
        self.check_that_one_on_the_socket_can_keep_its_own(NEW_IPC, self.change_root())

    @in_namespaces()
    def test_one_that_finds_another_tracker_at_the_same_path(self):
        del self.env["SHMWARDEN_DIR"]
        self.check_that_one_on_the_socket_can_keep_its_own("pass", f"cover('{SHM}')")

    @needs_root
    def test_its_unregister_does_not_keep_a_successor(self):
        main = self.holder("b", env={"SHMWARDEN_LIFETIME": "job"})
        self.signal(self.trackers(), signal.SIGSTOP)
        make = f"make({self.name()!r})"
        work = f"{DROP_RIGHTS}; {make}; {keep(self.name())}; consume({self.name()!r})"
        main.do(f"if os.fork() == 0: {work}; os._exit(0)\nos.wait(); {make}").kill()
        self.signal(self.trackers(), signal.SIGCONT)
        self.assert_goes(self.name())

    @needs_root
    def test_its_lines_do_not_pile_up_and_the_last_is_not_lost(self):
        main, scope = self.holder(), self.scope()
        self.signal(self.trackers(), signal.SIGSTOP)
        work = f"[{keep(self.segment('b'))} for _ in range(30_000)]; {keep(self.name())}"
        main.do(f"if os.fork() == 0: {DROP_RIGHTS}; {work}; os._exit(0)\nos.wait()").kill()
        self.assertLess(sum(path.stat().st_size for path in scope.glob("jobs/*")), 1.1 * 2**20)
        self.signal(self.trackers(), signal.SIGCONT)
        self.assert_stays(self.name())

    @in_namespaces()
    def test_one_without_the_shim_can_keep_a_file_after_the_main_process_has_moved(self):
        path = self.dir / "tmp/result"
        path.parent.mkdir()
        main = self.holder(definitions=COVER, env={"SHMWARDEN_LIFETIME": "job"})
        main.do(f"resource_tracker.register('{path}', 'file'); open('{path}', 'x').close()")
        main.do(f"cover('{path.parent}'); resource_tracker.register('{path}-2', 'file')")
        main.do(f"os.write(resource_tracker.getfd(), b'UNREGISTER:{path}:file\\n')")
        self.cli("sweep")
        main.kill()
        self.assert_goes(self.name())
        self.cli("sweep")
        self.assertTrue(path.exists())


class PathsAfterAMove(_OutOfReach):
    def check_that_a_strangers_directory_stays(self, program, path):
        program.do(f"resource_tracker.register('{path}', 'folder'); os.mkdir('{path}')")
        self.cli("sweep")
        path.mkdir()
        (path / "data").touch()
        program.kill()
        self.assert_goes(self.name())
        self.cli("sweep")
        self.assertTrue((path / "data").exists())

    @in_namespaces()
    def test_a_path_in_a_chroot_is_not_taken_for_the_one_outside(self):
        program = self.holder().do(self.change_root())
        self.check_that_a_strangers_directory_stays(program, self.dir / "work")

    @in_namespaces()
    def test_nor_is_one_under_a_new_mount(self):
        (self.dir / "tmp").mkdir()
        program = self.holder(definitions=COVER).do(f"cover('{self.dir}/tmp')")
        self.check_that_a_strangers_directory_stays(program, self.dir / "tmp/work")
        self.assertIn("dir", [entry["kind"] for entry in self.query("history")])

    @in_namespaces()
    def test_a_directory_goes_though_its_owner_dies_straight_after_the_move(self):
        (self.dir / "tmp").mkdir()
        path = self.dir / "work"
        program = self.holder(definitions=COVER)
        make = f"resource_tracker.register('{path}', 'folder'); os.mkdir('{path}')"
        program.begin(f"cover('{self.dir}/tmp'); {make}; os.kill(os.getpid(), 9)")
        self.assertEqual(program.process.wait(), -9)
        self.assert_goes(path)

    @in_namespaces()
    def test_it_can_keep_a_file_that_it_no_longer_sees(self):
        path = self.dir / "tmp/result"
        path.parent.mkdir()
        program = self.holder(definitions=COVER)
        program.do(f"resource_tracker.register('{path}', 'file'); open('{path}', 'x').close()")
        self.cli("sweep")
        program.do(f"cover('{path.parent}')")
        await_check_up()
        program.do(f"resource_tracker.unregister('{path}', 'file')").kill()
        self.assert_goes(self.name())
        self.cli("sweep")
        self.assertTrue(path.exists())
