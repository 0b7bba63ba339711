"""ls, du, why, history, watch, metrics, doctor and clean."""

import json
import mmap
import os
import select
import socket
import subprocess
import sys
import time
from pathlib import Path

from tests.support import SHM, SHMWARDEN, Case, in_namespaces, until
from tests.support.program import PATIENCE

MIB = 1 << 20
WRITE = "s = SharedMemory({name!r}, True, {size}); s.buf[:] = bytes({size}); s.close()"


class Queries(Case):
    def writer(self, name, size):
        return self.program().do(WRITE.format(name=name, size=size))

    def test_ls_filters_and_sorts(self):
        small, large = self.writer(self.name("z"), 10), self.writer(self.name("a"), MIB)
        small.do("lock = mp.get_context('spawn').Lock()")

        def sizes(*words):
            return [row["bytes"] for row in self.query("ls", *words)]

        self.assertEqual(sizes("--kind", "shm"), [10, MIB])
        self.assertEqual(sizes("--kind", "shm", "--sort", "size"), [MIB, 10])
        self.assertEqual(sizes("--pid", large.pid), [MIB])
        self.assertEqual(sizes("--job", self.listed(self.name("a"))["job"]), [MIB])
        self.assertEqual(sizes("*-z", "nothing"), [10])
        self.assertEqual(sizes("--state", "kept"), [])
        row = rf"shm +/{self.name('a')} +1.0 MiB +\d+s +{large.pid} +0 +creator +owned +python"
        self.assertRegex(self.cli("ls").stdout, row)

    @in_namespaces("64m")
    def test_du_adds_up_jobs_commands_and_the_rest(self):
        self.writer("large", 16 * MIB), self.writer("small", 4 * MIB)
        (SHM / "stray").write_bytes(bytes(2 * MIB))
        usage = self.query("du")
        self.assertEqual([job["allocated"] for job in usage["jobs"]], [16 * MIB, 4 * MIB])
        self.assertEqual(sum(command["bytes"] for command in usage["commands"]), 20 * MIB)
        self.assertEqual(usage["untracked"]["allocated"], 2 * MIB)
        self.assertEqual(usage["free"] + 22 * MIB + usage["unexplained"], 64 * MIB)
        bars = [line.count("█") for line in self.cli("du").stdout.splitlines() if "█" in line]
        self.assertEqual(bars, [16, 4, 16, 4, 2])

    @in_namespaces("64m")
    def test_three_commands_lead_from_a_full_shm_to_the_room_back(self):
        (SHM / "cache of mine").write_bytes(bytes(60 * MIB))
        command = "shmwarden du"
        for _ in range(3):
            said = self.command("sh", "-c", f"{SHMWARDEN.parent}/{command}").stdout
            command = said[said.rfind("shmwarden ") :]
        self.assertIn("Removed 1 object (60.0 MiB)", said)
        self.assertGreater(self.query("du")["free"], 60 * MIB)

    def test_why_follows_an_object_from_birth_to_removal(self):
        name, creator = self.name(), self.holder()
        attacher = self.program().do(f"held = SharedMemory({name!r})")
        for spelling in (name, f"/{name}", f"/dev/shm/{name}"):
            said = self.cli("why", spelling).stdout
            self.assertRegex(said, f"made by +process {creator.pid} ")
            self.assertRegex(said, f"mapped by +process {attacher.pid} ")
            self.assertIn(f"when process {creator.pid} ends", said)
        creator.kill()
        self.assertIn(f"its owner, process {creator.pid}, ended", self.cli("why", name).stdout)
        self.assertEqual(self.query("why", name)["last_removal"]["cause"], "owner-died")

    def test_why_finds_who_has_an_untracked_object(self):
        with open(SHM / self.segment()):
            story = self.query("why", self.name())
        self.assertIsNone(story["resource"])
        self.assertEqual([user["pid"] for user in story["users"]], [os.getpid()])
        mistyped = self.cli("why", self.name("b"), check=False)
        self.assertEqual(mistyped.returncode, 1)
        self.assertIn(f"did you mean '{self.name()}'", mistyped.stderr)

    def test_history_since_leaves_out_what_is_older(self):
        program = self.holder()
        program.kill()
        (row,) = self.query("history", "--since", "1h30m")
        self.assertEqual((row["bytes"], row["owner"]["pid"]), (4096, program.pid))
        self.assertEqual(self.query("history", "--since", "0"), [])
        self.assertRegex(self.cli("history").stdout, f"{self.name()} +4.0 KiB +owner-died")

    def test_watch_streams_events(self):
        watcher = self.background(SHMWARDEN, "watch", "--json")
        while not select.select([watcher.stdout], [], [], 0)[0]:
            self.holder().kill()
            self.assert_goes(self.name())
        self.holder("last").kill()
        events = (json.loads(line) for line in watcher.stdout)
        last = (event["event"] for event in events if event["name"].endswith("last"))
        self.assertEqual([next(last), next(last)], ["registered", "reclaimed"])
        self.cli("stop")
        self.assertEqual(watcher.wait(), 0)

    @in_namespaces()
    def test_metrics_count_with_a_fixed_set_of_series(self):
        def samples():
            lines = self.cli("metrics").stdout.splitlines()
            return dict(line.split() for line in lines if not line.startswith("#"))

        before = samples()
        self.holder('"quoted"'), self.holder("gone").kill()
        after, uid = samples(), f'uid="{os.geteuid()}"'
        self.assertEqual(before.keys(), after.keys())
        self.assertEqual(
            after[f'shmwarden_resource_bytes{{kind="shm",state="owned",{uid}}}'], "4096"
        )
        self.assertEqual(after[f"shmwarden_reclaimed_total{{{uid}}}"], "1")
        self.assertEqual(len(self.query("metrics")), len(after))

    @in_namespaces("8m")
    def test_doctor_says_what_to_do(self):
        def findings(*prefix):
            done = self.cli(*prefix, "doctor", "--json", "--python", sys.executable, check=False)
            return done.returncode, {one["check"]: one for one in json.loads(done.stdout)}

        status, found = findings()
        self.assertEqual(status, 0)
        self.assertIn("shmwarden enable", found["shim"]["advice"])
        self.assertIn("--shm-size", found["/dev/shm"]["advice"])
        self.assertEqual(findings("run", SHMWARDEN)[1]["shim"]["status"], "ok")
        (SHM / "filler").write_bytes(bytes(8 * MIB))
        status, found = findings()
        self.assertEqual((status, found["/dev/shm"]["status"]), (1, "problem"))


class AcrossAStop(Case):
    def stop_at_first_question(self, path):
        """Answers hellos at that socket, as a tracker would that is about to be stopped."""
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(path))
            listener.listen()
            listener.settimeout(PATIENCE)
            process = self.background(SHMWARDEN, "ls", "--json", stderr=subprocess.PIPE)
            clients = []
            while ready := select.select([listener, *clients], [], [], PATIENCE)[0]:
                if ready[0] is listener:
                    clients.append(listener.accept()[0])
                    self.addCleanup(clients[-1].close)
                elif not (line := ready[0].recv(4096)):
                    clients.remove(ready[0])
                elif json.loads(line)["op"] == "hello":
                    ready[0].sendall(b'{"id":1,"ok":true,"version":"9.0.0"}\n')
                else:
                    break
        ready[0].close()
        return process

    def test_a_query_whose_tracker_stops_gets_its_answer_from_the_next(self):
        server = self.serve()
        self.segment()
        self.cli("keep", self.name())
        path = Path(self.query("status")["socket"])
        server.terminate()
        server.wait()
        path.unlink(missing_ok=True)
        output, errors = self.stop_at_first_question(path).communicate(timeout=PATIENCE)
        self.assertEqual(errors, "")
        self.assertEqual([row["name"] for row in json.loads(output)], [f"/{self.name()}"])
        until(lambda: not self.trackers(), "the one that was started for this to stop again")


class Clean(Case):
    def age(self, *names):
        for name in names:
            (SHM / name).touch()
            os.utime(SHM / name, (time.time() - 7200,) * 2)

    @in_namespaces()
    def test_it_takes_only_old_unowned_unused_temporary_names_and_only_when_told(self):
        self.program().do("make('psm_owned')")
        keep = "resource_tracker.unregister(make({!r}), 'shared_memory')".format
        self.program().do(keep("psm_kept")).do(keep("database")).finish()
        self.program().do(keep("psm_kept_by_the_living"))
        (SHM / "joblib_memmapping_folder_1").mkdir()
        (SHM / "psm_mapped").write_bytes(b"x")
        self.age(*(path.name for path in SHM.glob("[!.]*")), "psm_old", "sem.mp-old", "psm_open")
        (SHM / "psm_young").touch()
        before = set(os.listdir(SHM))
        with open(SHM / "psm_mapped", "r+b") as file:
            mapping = mmap.mmap(file.fileno(), 1)
        with mapping, open(SHM / "psm_open"):
            self.assertIn("waiting in a running program's queue", self.cli("clean").stdout)
            self.assertEqual(set(os.listdir(SHM)), before)
            self.cli("clean", "--yes")
        taken = {"psm_kept", "psm_old", "sem.mp-old", "joblib_memmapping_folder_1"}
        self.assertEqual(before - set(os.listdir(SHM)), taken)
        self.assertEqual([row["cause"] for row in self.query("history")], ["cleaned"] * 4)
        removed = self.query("clean", "--yes", "data*")
        self.assertEqual([(row["name"], row["removed"]) for row in removed], [("/database", True)])
