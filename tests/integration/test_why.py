"""What `why`, `ls` and `history` say of daemons, locks, System V and schedulers' jobs."""

import os

from tests.support import SHM, SHMWARDEN, Case, in_namespaces, is_running, until
from tests.support.users import OUTSIDER


class Daemons(Case):
    def forked(self, suffix, leave):
        program = self.holder(suffix)
        child = program.eval("os.fork() or park()")
        program.begin(leave)
        program.process.wait()
        return child

    def test_a_job_whose_main_process_succeeded_is_detached_and_nothing_advises_reap(self):
        daemon = self.forked("a", "os._exit(0)")
        row = self.listed(self.name())
        self.assertEqual((row["state"], row["detached"]), ("orphaned", True))
        said = self.cli("ls").stdout + self.cli("why", self.name()).stdout
        self.assertEqual(said.count("detached"), 2)
        self.assertNotRegex(said, "orphan|reap")
        self.assertIn("No job", self.cli("reap", "--all").stdout)
        self.assertTrue(is_running(daemon))
        values = {
            (one["name"], one.get("state")): one["value"]
            for one in self.query("metrics")
            if one.get("kind", "shm") == "shm"
        }
        self.assertEqual(
            [values["shmwarden_resources", state] for state in ("orphaned", "detached")], [0, 1]
        )
        self.assertEqual(values["shmwarden_orphaned_jobs", None], 0)
        self.cli("reap", row["job"])
        self.assert_goes(self.name())

    def test_any_other_end_leaves_orphans(self):
        for suffix, leave in [("a", "os._exit(1)"), ("b", "os.kill(os.getpid(), 9)")]:
            self.forked(suffix, leave)
            self.assertFalse(self.listed(self.name(suffix))["detached"])
        self.assertEqual(len(self.query("ls", "--state", "orphaned")), 2)
        self.assertEqual(self.query("ls", "--state", "detached"), [])

    def test_it_is_known_without_the_kernels_word_and_after_a_restart(self):
        program = self.holder()
        program.eval("os.fork() or park()")
        self.kill_trackers()
        program.finish()
        for _ in range(2):
            self.assertTrue(self.listed(self.name())["detached"])
            self.kill_trackers()

    def test_a_daemon_made_by_the_c_library_is_detached_too(self):
        program = self.holder()
        self.cli("sweep")
        program.begin("import ctypes; ctypes.CDLL(None).daemon(1, 1)")
        until(lambda: not is_running(program.pid), "the parent to exit")
        self.assertTrue(self.listed(self.name())["detached"])


class Makers(Case):
    def test_the_slurm_job_and_the_rank_last_into_the_history(self):
        program = self.holder(env={"SLURM_JOB_ID": "8123", "SLURM_PROCID": "1", "RANK": "0"})
        self.cli("sweep")
        self.kill_trackers()
        self.assertRegex(self.cli("ls").stdout, f"(?s)SLURM +RANK.* {program.pid} +8123 +0 ")
        self.assertIn("Slurm job 8123, rank 0", self.cli("why", self.name()).stdout)
        program.kill()
        owner = self.query("history")[0]["owner"]
        self.assertEqual(
            [owner[key] for key in ("pid", "slurm_job", "rank")], [program.pid, 8123, 0]
        )
        self.assertRegex(self.cli("history").stdout, " 8123 +0 ")
        self.assertIn("Slurm job 8123, rank 0", self.cli("why", self.name()).stdout)

    def test_a_process_that_is_named_to_track_has_its_own_environment_read(self):
        owner = self.program(run=None, env={"SLURM_JOB_ID": "7"}).do("pass")
        self.cli("track", self.segment(), "--pid", owner.pid)
        self.assertEqual(self.listed(self.name())["owner"]["slurm_job"], 7)

    def test_a_locks_holder_is_named_by_its_stamp(self):
        elsewhere = {"SHMWARDEN_DIR": str(self.dir / "other"), "SHMWARDEN_IDLE": "0"}
        lock = self.dir / "gpu.0"
        holder = self.background(
            SHMWARDEN, "lock", self.dir / "gpu", "--", "sh", "-c", "echo; exec cat", env=elsewhere
        )
        holder.stdout.readline()
        self.assertRegex(
            self.cli("why", lock).stdout,
            f"(?s)held by +process {holder.pid} .*when its holder releases it",
        )
        holder.stdin.close()
        self.assert_goes(lock)
        self.cli("stop", env=elsewhere)

    def test_a_flock_is_named_by_the_kernel(self):
        holder = self.program(run=None).do("import fcntl; f = open('x', 'w'); fcntl.flock(f, 2)")
        self.assertEqual(self.query("why", self.dir / "x")["lockers"], [holder.pid])

    @in_namespaces()
    def test_a_system_v_creator_and_its_attachers_are_named_by_the_kernel(self):
        creator = self.program(OUTSIDER, run=None).do("c.shmget(7, 4096, 0o1600)")
        attacher = self.program(OUTSIDER, run=None).do("c.shmat(c.shmget(7, 0, 0), None, 0)")
        self.assertRegex(
            self.cli("why", "7").stdout,
            rf"(?s)made by +process {creator.pid} \(python.*mapped by +process {attacher.pid} ",
        )
        creator.kill()
        self.assertIn(f"process {creator.pid}, which has ended", self.cli("why", "0x7").stdout)

    def test_a_file_in_a_tracked_directory_goes_with_it(self):
        (self.dir / "scratch/deep").mkdir(parents=True)
        (self.dir / "scratch/deep/file").touch()
        self.cli("track", "dir", self.dir / "scratch", "--pid", os.getpid())
        goes = self.query("why", self.dir / "scratch/deep/file")["goes"]
        self.assertRegex(goes, f"^with dir .*scratch': when process {os.getpid()} ends")

    @in_namespaces()
    def test_the_command_that_it_suggests_takes_only_that_object(self):
        for name in ("a*", "ab", "a\nb", "anb", "a'\\\nb"):
            (SHM / name).touch()
        for name in ("a*", "a\nb", "a'\\\nb"):
            step = self.cli("why", name).stdout.rpartition("to remove")[2].strip()
            self.command("bash", "-c", f"{SHMWARDEN.parent}/{step}")
        self.assertEqual(sorted(path.name for path in SHM.glob("a*")), ["ab", "anb"])


class Track(Case):
    def test_it_takes_every_spelling_that_why_does(self):
        owner = self.program(run=None).do("pass")
        spellings = [
            ("shm", "/dev/shm/{}"),
            ("file", "{}"),
            ("file", "/{}"),
            ("{}",),
            ("/{}",),
            ("/dev/shm/{}",),
        ]
        for number, words in enumerate(spellings):
            name = self.segment(str(number))
            self.cli("track", *(word.format(name) for word in words), "--pid", owner.pid)
        (SHM / f"sem.{self.name()}").write_bytes(bytes(32))
        self.cli("track", "sem", SHM / f"sem.{self.name()}", "--pid", owner.pid)
        self.assertEqual(len(self.query("ls")), len(spellings) + 1)
        owner.kill()
        until(lambda: not list(SHM.glob(f"*{self.tag}*")), "all to go")

    def test_it_does_not_guess_between_two_objects(self):
        (self.dir / self.segment()).touch()
        refused = self.cli("track", self.name(), "--pid", os.getpid(), check=False)
        self.assertEqual(refused.returncode, 2)
        self.assertIn("give its kind", refused.stderr)
        self.cli("track", "file", self.name(), "--pid", os.getpid())
        self.assertEqual([row["name"] for row in self.query("ls")], [str(self.dir / self.name())])
