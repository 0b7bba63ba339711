"""Containers that share a /dev/shm, and a /dev/shm that is full."""

import contextlib
import os
import signal

from tests.support import BIN, NEW_CONTAINER, SHM, SHMWARDEN, Case, in_namespaces, until

MIB = 1 << 20
FILL = "big = SharedMemory('big', True, 40 << 20); big.buf[:] = bytes(40 << 20); big.close()"


def fill_up():
    with contextlib.suppress(OSError), open(SHM / "filler", "wb", 0) as filler:
        while True:
            filler.write(bytes(MIB))
    assert os.statvfs(SHM).f_bfree == 0


def objects():
    return sorted(path.name for path in SHM.glob("[!.]*"))


class Containers(Case):
    def container(self, code):
        return self.program(prefix=NEW_CONTAINER).do(code)

    def destroy(self, container):
        init = self.init_of(container)
        self.signal([init], signal.SIGKILL)
        container.process.wait()

    def init_of(self, container):
        with open(f"/proc/{container.pid}/task/{container.pid}/children") as children:
            return int(children.read())

    @in_namespaces("64m")
    def test_the_room_is_back_before_a_restarted_program_starts(self):
        for _ in range(3):
            container = self.container("assert not os.path.exists('/dev/shm/big')").do(FILL)
            self.destroy(container)
            self.assertEqual(objects(), ["big"])
        self.assertEqual([row["cause"] for row in self.query("history")], ["scope-abandoned"] * 3)
        self.assertEqual(len(os.listdir(self.env["SHMWARDEN_DIR"])), 1)

    @in_namespaces()
    def test_a_live_container_is_left_alone_even_without_its_tracker(self):
        for transport in ("journal", "socket"):
            self.env["SHMWARDEN_TRANSPORT"] = transport
            self.container(f"make('psm_{transport}')")
        self.assertEqual(self.query("du")["other_containers"]["objects"], 2)
        self.assertEqual(self.query("clean", "--older-than", "0", "--yes"), [])
        self.kill_trackers()
        self.container("consume(make())").finish()
        self.assertEqual(self.cli("clean", "--older-than", "0", "--yes", check=False).returncode, 1)
        self.assertEqual(objects(), ["psm_journal", "psm_socket"])

    @in_namespaces()
    def test_a_sweep_spares_what_is_kept_or_open(self):
        container = self.container("make('gone'); make('open'); make('kept')")
        container.do("resource_tracker.unregister('/kept', 'shared_memory')")
        with open(SHM / "open"):
            self.destroy(container)
            self.cli("sweep")
            self.assertEqual(objects(), ["kept", "open"])
            states = {row["name"]: row["state"] for row in self.query("ls")}
            self.assertEqual(states, {"/kept": "kept", "/open": "waiting"})
        self.assert_goes("open")
        self.assert_stays("kept")

    @in_namespaces()
    def test_as_pid_1_run_forwards_signals_reaps_and_reclaims(self):
        container = self.container("make('main'); pool = mp.get_context('fork').Pool(1)")
        container.do("pool.apply(make, ['worker']); pool.apply_async(park)")
        orphan = container.eval("os.popen('true & echo $!').read().strip()")
        until(lambda: not container.eval(f"os.path.exists('/proc/{orphan}')"), "the zombie to go")
        self.signal([self.init_of(container)], signal.SIGTERM)
        self.assertEqual(container.process.wait(), 128 + signal.SIGTERM)
        self.assertEqual(objects(), [])


class FullShm(Case):
    @in_namespaces("64m")
    def test_a_tracker_recovers_and_reclaims_with_no_free_byte(self):
        program = self.program().do(FILL)
        self.kill_trackers(program.pid)
        fill_up()
        self.program().do(FILL).finish()
        self.assertEqual(len(self.query("history")), 2)

    @in_namespaces("8m")
    def test_a_first_tracker_starts_with_no_free_byte_and_saves_once_there_is_room(self):
        fill_up()
        first, second = (self.program().do(f"SharedMemory('{name}', True, 9)") for name in "ab")
        self.assertIn("no room", self.query("status")["warnings"][0])
        self.assertEqual(first.finish(), "")
        self.assert_goes("a")
        (SHM / "filler").unlink()
        until(lambda: not self.query("status")["warnings"], "the database")
        self.kill_trackers(second.pid)
        self.assertEqual(len(self.query("history")), 2)

    @in_namespaces("8m")
    def test_a_running_tracker_goes_on_committing(self):
        self.cli("sweep")
        fill_up()
        program = self.program().do("for _ in range(500): SharedMemory(None, True, 9).close()")
        self.assertEqual(self.query("status")["warnings"], [])
        self.kill_trackers(program.pid)
        self.cli("sweep")
        self.assertEqual(objects(), ["filler"])

    @in_namespaces("8m")
    def test_the_api_raises_with_the_sizes_and_leaves_nothing(self):
        program = self.program("import shmwarden")
        with self.assertRaisesRegex(Exception, r"OSError.*20.0 MiB.* free of 8.0 MiB"):
            program.do("shmwarden.SharedMemory('a', None, 20 << 20)")
        self.assertEqual(objects(), [])

    @in_namespaces("64m")
    def test_state_for_200_clients_and_a_long_history_stays_small(self):
        self.program().do("for _ in range(12_000): SharedMemory(None, True, 9).close()").kill()
        self.cli("sweep")
        self.assertEqual(len(self.query("history")), 10_000)
        for number in range(200):
            words = [SHMWARDEN, "run", "--native", "--", BIN / "frames", "shared"]
            self.assertIn(
                "attached" if number else "created", self.background(*words).stdout.readline()
            )
        self.assertEqual(self.query("status")["processes"], 200)
        used = self.command("du", "-sk", self.env["SHMWARDEN_DIR"]).stdout.split()[0]
        self.assertLess(int(used), 8000)
