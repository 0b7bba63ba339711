"""How trackers start and end."""

import json
import os
import resource
import signal
import socket
import threading
from pathlib import Path

from tests.support import Case, is_running, until


class LifeCycle(Case):
    def test_queries_start_nothing_where_there_is_no_state(self):
        self.assertFalse(self.query("status")["running"])
        self.assertEqual((self.query("ls"), self.query("history")), ([], []))
        self.cli("stop")
        self.assertFalse((self.dir / "state").exists())

    def test_the_tracker_inherits_nothing(self):
        program = self.program(env={"SECRET": "x"})
        program.do("os.set_inheritable(os.open('held', os.O_CREAT), True)")
        program.do(f"make({self.name()!r})")
        self.assertEqual(len(self.trackers()), 2)
        for pid in self.trackers():
            process = Path(f"/proc/{pid}")
            self.assertEqual((process / "environ").read_bytes(), b"")
            self.assertEqual(os.readlink(process / "cwd"), "/")
            self.assertNotEqual(os.getsid(pid), program.pid)
            self.assertEqual({os.readlink(process / f"fd/{fd}") for fd in (0, 1, 2)}, {"/dev/null"})
            self.assertNotIn(self.dir / "held", [fd.resolve() for fd in process.glob("fd/*")])

    def test_programs_that_start_at_once_share_one_tracker(self):
        programs = [self.program().do("") for _ in range(30)]
        for program in programs:
            program.begin(f"make('{self.name()}' + str(os.getpid()))")
        for program in programs:
            program.reply()
        self.assertEqual(len(self.query("ls")), 30)
        until(lambda: len(self.trackers()) == 2, "one tracker and its supervisor")

    def test_it_exits_when_idle_and_its_history_stays(self):
        self.env["SHMWARDEN_IDLE"] = "0.1"
        self.holder().kill()
        until(lambda: not self.trackers(), "the idle exit")
        self.assertFalse(self.query("status")["running"])
        self.assertEqual(len(self.query("history")), 1)
        self.assertFalse(self.query("status")["running"])

    def test_it_stays_while_there_is_something_to_watch(self):
        self.env["SHMWARDEN_IDLE"] = "0"
        program = self.holder()
        lock = self.scope() / "tracker.lock"
        for _ in range(2):
            beat = lock.stat().st_mtime_ns
            until(lambda beat=beat: lock.stat().st_mtime_ns > beat, "the tracker's next second")
        program.kill()
        self.assert_goes(self.name())

    def test_stop_removes_and_forgets_nothing(self):
        program = self.holder()
        self.cli("stop")
        self.assertFalse(self.query("status")["running"])
        self.assertIsNotNone(self.listed(self.name()))
        program.kill()
        self.assert_goes(self.name())

    def test_the_call_after_a_stop_starts_a_new_tracker(self):
        program = self.program().do("consume(make())")
        self.cli("stop")
        program.do(f"make({self.name()!r})").kill()
        self.assert_goes(self.name())

    def test_the_supervisor_replaces_a_killed_tracker(self):
        program = self.holder()
        for _ in range(3):
            supervisor, tracker = self.supervisor_and_tracker()
            self.signal([tracker], signal.SIGKILL)
            until(lambda dead=tracker: len(set(self.trackers()) - {dead}) == 2, "a new tracker")
            self.assertIn(supervisor, self.trackers())
        program.kill()
        self.assert_goes(self.name())

    def test_the_supervisor_replaces_a_tracker_that_has_run_out_of_memory(self):
        program, (supervisor, tracker) = self.holder(), self.supervisor_and_tracker()
        client = self.connect()
        resource.prlimit(tracker, resource.RLIMIT_AS, (0, 0))
        with self.assertRaises(OSError):
            for number in range(100_000):
                path = f"{self.dir}/{number}/{'x/' * 1000}x"
                client.send(op="register", kind="file", name=path, expected=True)
        until(lambda: len(set(self.trackers()) - {tracker}) == 2, "a new tracker")
        self.assertIn(supervisor, self.trackers())
        program.kill()
        self.assert_goes(self.name())

    def test_the_tracker_outlives_its_supervisor(self):
        program = self.holder()
        self.signal(self.supervisor_and_tracker()[:1], signal.SIGKILL)
        program.kill()
        self.assert_goes(self.name())

    def supervisor_and_tracker(self):
        tracker = self.tracker()
        return int(Path(f"/proc/{tracker}/stat").read_text().split()[3]), tracker

    def test_a_client_replaces_a_tracker_that_has_gone(self):
        program = self.holder()
        self.kill_trackers()
        until(lambda: program.do("consume(make())") and self.trackers(), "a new tracker")
        program.kill()
        self.assert_goes(self.name())

    def test_after_sigterm_it_stays_until_the_owners_have_gone(self):
        # Several times, since it can see an owner at any stage of its exit.
        for _ in range(20):
            program = self.holder()
            pids = self.supervisor_and_tracker()
            self.signal(pids, signal.SIGTERM)
            self.assertEqual(self.tracker(), pids[1])
            program.kill(signal.SIGTERM)
            until(lambda pids=pids: not any(map(is_running, pids)), "the tracker's exit")
            self.assertFalse(os.path.exists(f"/dev/shm/{self.name()}"))

    def test_a_stopped_tracker_holds_nobody_up_and_loses_nothing(self):
        for transport in ("journal", "socket"):
            with self.subTest(transport):
                self.env["SHMWARDEN_TRANSPORT"] = transport
                program = self.holder("kept").do(f"make({self.name('left')!r})")
                self.signal(self.trackers(), signal.SIGSTOP)
                program.do("for _ in range(5000): consume(make())")
                program.do(f"resource_tracker.unregister({self.name('kept')!r}, 'shared_memory')")
                self.assertEqual(program.finish(), "")
                self.signal(self.trackers(), signal.SIGCONT)
                self.assert_goes(self.name("left"))
                self.assert_stays(self.name("kept"))
                os.unlink(f"/dev/shm/{self.name('kept')}")

    def test_a_client_that_runs_out_of_journal_keeps_what_it_may_have_spared(self):
        program = self.holder()
        self.signal(self.trackers(), signal.SIGSTOP)
        program.do("for _ in range(45_000): consume(make())")
        program.do(f"resource_tracker.unregister({self.name()!r}, 'shared_memory')").finish()
        self.signal(self.trackers(), signal.SIGCONT)
        self.assert_stays(self.name())

    def test_serve_runs_in_the_foreground_until_interrupted(self):
        server = self.serve("--idle", "never")
        self.cli("serve")
        self.holder().kill()
        self.assert_goes(self.name())
        self.assertEqual(self.trackers(), [])
        server.send_signal(signal.SIGINT)
        self.assertEqual(server.wait(), 0)


class OtherReleases(Case):
    def pretend_to_be_a_tracker(self, version):
        """Returns the list that the ops that it hears go into."""
        self.cli("sweep")
        path = self.scope() / "socket"
        self.cli("stop")
        listener, heard = socket.socket(socket.AF_UNIX), []
        listener.bind(str(path))
        listener.listen()

        def serve():
            while "stop" not in heard:
                with listener.accept()[0] as link, link.makefile("rb") as lines:
                    for request in map(json.loads, lines):
                        heard.append(request["op"])
                        reply = {"id": 1, "ok": True, "version": version, "novelty": [{}]}
                        link.sendall(json.dumps(reply).encode() + b"\n")
                        if "stop" in heard:
                            listener.close()
                            break

        threading.Thread(target=serve, daemon=True).start()
        return heard

    def test_a_newer_client_replaces_an_older_tracker(self):
        heard = self.pretend_to_be_a_tracker("0.0.1")
        program = self.holder()
        self.assertEqual(heard[-2:], ["hello", "stop"])
        program.kill()
        self.assert_goes(self.name())

    def test_an_older_client_works_with_a_newer_tracker(self):
        heard = self.pretend_to_be_a_tracker("999.0.0")
        self.assertEqual(self.holder(env={"SHMWARDEN_TRANSPORT": "socket"}).finish(), "")
        self.assertEqual(heard[-4:], ["hello", "join", "intend", "register"])
        self.assertEqual(self.trackers(), [])
        self.cli("stop")
