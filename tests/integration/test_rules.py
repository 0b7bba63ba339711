"""What becomes of the objects that a run sees: the catalogue, the flags and the rule files."""

import gzip
import os
import signal
import sys
import time
from pathlib import Path

from tests.support import NEW_CONTAINER, SHM, SHMWARDEN, Case, in_namespaces, keep, until
from tests.support.seen import RAW, names


class _Seen(Case):
    def shell(self, script, *flags, **options):
        done = self.cli("run", *flags, "--", "sh", "-ec", script, **{"cwd": SHM, **options})
        self.cli("sweep")
        return done

    def state(self, name):
        return self.listed(name)["state"]


class Catalogue(_Seen):
    @in_namespaces()
    def test_a_killed_jobs_names_go_and_lookalikes_stay(self):
        program = self.program(RAW).do("""
            for name in ("torch_1_2_3", "torch_1_2", "__KMP_REGISTERED_LIB_7_0", "psm_0123abcd",
                         "ucx_shm_posix_1f", "torch_1_2_3.pt", "fastrtps_port7412"):
                raw(name)
            c.mkstemp(ctypes.create_string_buffer(b"/dev/shm/nccl-XXXXXX"))
            for name in ("nccl-config", "torch_2_1", "draft"): open("/dev/shm/" + name, "x")
            os.rename("/dev/shm/draft", "/dev/shm/torch_4_5_6"); os.mkdir("/dev/shm/torch_7_8_9")
        """)
        program.kill()
        self.cli("sweep")
        stay = "fastrtps_port7412 nccl-config psm_0123abcd torch_1_2_3.pt torch_2_1 torch_4_5_6"
        self.assertEqual(names(), [*stay.split(), "torch_7_8_9"])
        self.assertEqual({row["state"] for row in self.query("ls")}, {"left"})

    @in_namespaces()
    def test_a_tensor_goes_with_its_python_job_after_two_seconds(self):
        server = self.program("import subprocess")
        (self.dir / "torch").mkdir()
        (self.dir / "torch/multiprocessing.py").touch()
        code = f"import torch.multiprocessing\n{RAW}\nraw('torch_1_2_3')"
        began = time.monotonic()
        server.do(f"subprocess.run([sys.executable, '-c', {code!r}], check=True)")
        self.assert_goes("torch_1_2_3")
        self.assertGreater(time.monotonic() - began, 2)

    @in_namespaces()
    def test_a_tensor_waits_for_the_manager_that_its_maker_started(self):
        (self.dir / "torch_shm_manager").symlink_to("/bin/sleep")
        maker = self.program(RAW).do("import subprocess")
        manager = maker.eval("subprocess.Popen(['./torch_shm_manager', '600']).pid")
        maker.do("raw('torch_1_2_3')").finish()
        self.assert_stays("torch_1_2_3")
        self.signal([manager], signal.SIGKILL)
        self.assert_goes("torch_1_2_3")

    def test_multiprocessings_directory_goes_but_not_a_copy_elsewhere(self):
        (self.dir / "backup").mkdir()
        program = self.program(env={"TMPDIR": str(self.dir)})
        program.do("manager = mp.get_context('spawn').Manager()")
        place = Path(program.eval("mp.util.get_temp_dir()"))
        program.do(f"os.mkdir('backup/{place.name}')").kill(group=True)
        self.assert_goes(place)
        self.assertEqual(os.listdir(self.dir / "backup"), [place.name])

    def test_a_dead_builders_lock_passes_to_the_next_and_is_never_absent(self):
        lock = self.dir / "extensions/kernel/lock"
        lock.parent.mkdir(parents=True)
        env = {"TORCH_EXTENSIONS_DIR": str(self.dir / "extensions")}
        take = f"c.open({bytes(lock)!r}, os.O_CREAT | os.O_EXCL, 0o644) >= 0"
        first, second, third = (self.program(RAW, env=env) for _ in range(3))
        self.assertEqual([first.eval(take), second.eval(take)], [True, False])
        first.kill()
        self.assert_stays(lock)
        self.assertEqual(self.state(lock), "left")
        held = os.open(lock, os.O_PATH)
        self.addCleanup(os.close, held)
        self.assertEqual([second.eval(take), third.eval(take)], [True, False])
        self.assertEqual(os.fstat(held).st_nlink, 1)

    @in_namespaces()
    def test_the_rest_stays_and_names_its_maker(self):
        self.shell("dd if=/dev/zero of=draft bs=4k count=1; mkdir data; cp draft data; ipcmk -Q")
        self.shell("echo x >next; mv next final")
        self.assertEqual(names(), ["data", "draft", "final"])
        self.assertEqual([row["state"] for row in self.query("ls")], ["left"] * 4)
        self.assertRegex(self.cli("why", "draft").stdout, r"(?s)dd if=.*no rule reclaims it")
        self.assertIn("dd if=", self.cli("du").stdout)
        self.cli("clean", "--yes", "--older-than", 0, "d*")
        self.assertEqual(names(), ["final"])


class Flags(_Seen):
    @in_namespaces()
    def test_keep_outranks_reclaim_and_native_and_the_programs_own_register(self):
        flags = ["--reclaim", "a*", "--keep", "*_cache", "--native"]
        program = self.program(RAW, run=flags)
        program.do("raw('a'); raw('a_cache'); make('b'); make('b_cache'); raw('c')")
        program.do("c.sem_open(b'/s_cache', os.O_CREAT, 0o600, 1)").kill()
        self.cli("sweep")
        self.assertEqual(names(), ["a_cache", "b_cache", "sem.s_cache"])

    @in_namespaces()
    def test_keep_holds_through_an_adopt_and_a_run_with_no_preload(self):
        inner = [SHMWARDEN, "run", "--keep", "k*"]
        program = self.program("import shmwarden", prefix=inner, run=["--no-preload"])
        program.do("make('k1'); make('k2'); shmwarden.adopt('shm', 'k2'); make('a')").kill()
        self.cli("sweep")
        self.assertEqual(names(), ["k1", "k2"])

    @in_namespaces()
    def test_a_keep_covers_all_that_its_user_can_have_meant(self):
        script = f"""
            mkdir deep real here; echo >deep/m.pt; echo >'m[1]'; echo >gone
            echo >step; ln -s step latest
            ln -s real out; echo >out/model
            echo >db; echo >db-wal; echo >target; ln -s target link; {SHMWARDEN} keep db link
            cd here; echo >db; {SHMWARDEN} keep db
        """
        globs = ["*.pt", "m[1]", "lat*", "/dev/shm/out/mod*"]
        self.shell(script, "--native", *(f"--keep={glob}" for glob in globs))
        self.cli("sweep")
        wanted = "db db-wal deep here latest link m[1] real step target"
        self.assertEqual(names(), wanted.split())

    @in_namespaces()
    def test_the_only_copy_of_a_users_file_is_not_claimed(self):
        disk = self.dir
        script = f"echo >gone; gunzip old.tgz; mkdir d; mv {disk}/a .; mv {disk}/b d"
        (SHM / "old.tgz").write_bytes(gzip.compress(b"data"))
        for name in "ab":
            (disk / name).write_text("data")
        self.shell(script, "--native")
        self.cli("sweep")
        self.assertEqual(names(), ["a", "d", "old.tar"])

    @in_namespaces()
    def test_reclaim_outranks_an_opt_out(self):
        program = self.program(run=["--reclaim", "a*"])
        for name in ("a1", "b1"):
            program.do(f"make({name!r}); {keep(name)}")
        program.do("resource_tracker.register = lambda *_: None; make('a2'); make('b2')").kill()
        self.cli("sweep")
        self.assertEqual(names(), ["b1", "b2"])
        self.assertEqual(self.state("b2"), "kept")

    @in_namespaces()
    def test_what_a_step_leaves_lasts_for_the_next_unless_it_is_killed(self):
        script = self.program("import subprocess", run=["--reclaim", "a*"])
        start = f"from multiprocessing import resource_tracker\nimport os\n{RAW}\n"
        for code in ("raw('a1')", "raw('a2'); os._exit(0)", "raw('a3'); os.kill(os.getpid(), 9)"):
            script.do(f"subprocess.run([sys.executable, '-c', {start + code!r}])")
        self.cli("sweep")
        self.assertEqual(names(), ["a1", "a2"])
        script.finish()
        until(lambda: not names(), "the rest to go")

    @in_namespaces()
    def test_a_glob_does_not_take_what_replaces_the_users_own(self):
        for name in "abc":
            (SHM / name).write_text("1\n")
        self.shell("sed -i s/1/2/ a; gzip b; mv c c2; echo x >d", "--reclaim", "*")
        self.assertEqual(names(), ["a", "b.gz", "c2"])

    @in_namespaces()
    def test_the_keep_command_outranks_all(self):
        self.shell(
            f"echo >a; echo >b; mkdir d; echo >d/f; {SHMWARDEN} keep a d/f", "--reclaim", "*"
        )
        self.assertEqual(names(), ["a", "d"])
        holder = self.holder()
        self.cli("keep", self.name())
        holder.kill()
        self.assert_stays(self.name())
        self.assertIn("nothing named 'typo'", self.cli("keep", "typo", check=False).stderr)

    @in_namespaces()
    def test_a_programs_own_claim_replaces_what_was_seen(self):
        self.shell("echo >a")
        self.program("import shmwarden").do("shmwarden.track('shm', 'a')").kill()
        self.assert_goes("a")

    @in_namespaces()
    def test_a_nested_run_keeps_the_outer_ones_flags(self):
        inner = f"{SHMWARDEN} run"
        script = f"{inner} touch a; {inner} --native touch k; {SHMWARDEN} sweep; test -e a"
        self.shell(script, "--reclaim", "a", "--keep", "k")
        self.assertEqual(names(), ["k"])

    @in_namespaces()
    def test_no_preload_sees_nothing(self):
        self.shell("touch torch_1_2_3", "--no-preload")
        self.assertEqual((names(), self.query("ls")), (["torch_1_2_3"], []))
        self.assertEqual(
            self.cli("run", "--no-preload", "--native", "true", check=False).returncode, 2
        )


class LifeOfARun(_Seen):
    def check_it_lasts_while(self, start):
        main = self.program(RAW, run=["--reclaim", "a"]).do("import subprocess")
        main.do("subprocess.run(['touch', '/dev/shm/a'])")
        last = main.eval(start)
        main.finish()
        self.assert_stays("a")
        self.signal([last], signal.SIGKILL)
        self.assert_goes("a")

    @in_namespaces()
    def test_it_outlasts_a_cleared_environment(self):
        self.check_it_lasts_while("subprocess.Popen(['sleep', '600'], env={}).pid")

    @in_namespaces()
    def test_it_outlasts_a_daemon_that_hides(self):
        hide = (
            "import ctypes, os, time; os.closerange(3, 999); "
            "start, end = map(int, open('/proc/self/stat').read().split()[49:51]); "
            "ctypes.memset(start, 32, end - start); print(os.getpid(), flush=True); time.sleep(600)"
        )
        start = f"subprocess.Popen([sys.executable, '-c', {hide!r}], stdout=-1)"
        self.check_it_lasts_while(f"int({start}.stdout.readline())")

    @in_namespaces()
    def test_it_outlasts_a_process_that_has_only_the_environment(self):
        close = "import os, time; os.closerange(3, 999); print(os.getpid(), flush=True); "
        close += "time.sleep(600)"
        env = "{**os.environ, 'SHMWARDEN': '0'}"
        start = f"subprocess.Popen([sys.executable, '-c', {close!r}], stdout=-1, env={env})"
        self.check_it_lasts_while(f"int({start}.stdout.readline())")

    @in_namespaces()
    def test_its_rulings_outlast_the_tracker_and_the_container(self):
        pod = self.program(RAW, run=["--reclaim", "a*"], prefix=NEW_CONTAINER)
        pod.do("raw('a'); raw('b'); raw('torch_1_2_3'); os.mkdir('/dev/shm/ad')")
        pod.do(f"open('/dev/shm/ad/f', 'x'); os.system('{SHMWARDEN} stop')").do("raw('a2')")
        self.assert_stays("a")
        pod.kill(group=True)
        until(lambda: self.cli("sweep") and names() == ["b"], "all but b to go")
        self.assertEqual(self.state("b"), "left")

    def test_a_run_that_makes_nothing_starts_no_tracker_and_is_no_job(self):
        for _ in range(3):
            self.cli("run", "true")
        self.assertEqual(self.trackers(), [])
        self.holder()
        self.assertEqual(self.query("status")["jobs"], 1)


class RuleFiles(_Seen):
    def write(self, text):
        path = self.dir / "config/shmwarden/rules.toml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return path

    @in_namespaces()
    def test_a_file_reads_the_same_with_a_bom_crlf_and_blank_lines(self):
        rules = '\n[[rule]]\nkeep = "torch_9_*"\n\n\n[[rule]]\nreclaim = "frames_*"\n'
        path = self.write("\ufeff" + rules.replace("\n", "\r\n"))
        first = [(row["effect"], row["pattern"], row["from"]) for row in self.query("rules")[:2]]
        wanted = [
            ("keep", "/dev/shm/**/torch_9_*", f"{path}:2"),
            ("job", "/dev/shm/frames_*", f"{path}:6"),
        ]
        self.assertEqual(first, wanted)
        self.assertEqual(self.shell("touch frames_1 torch_9_9_9 torch_1_1_1").stderr, "")
        self.assertEqual(names(), ["torch_9_9_9"])

    @in_namespaces()
    def test_a_bad_file_is_named_with_its_line_and_nothing_is_reclaimed(self):
        faults = [
            "kep = 'a'",
            "keep = ",
            "keep = 1",
            "reclaim = 'here/*'",
            "keep = ''",
            "keep = '{a,b}'",
        ]
        for fault in faults:
            with self.subTest(fault):
                path = self.write(f"# Mine.\n[[rule]]\n{fault}\n")
                done = self.shell("touch a torch_1_2_3; echo ran", "--reclaim", "a", "--native")
                self.assertEqual(done.stdout, "ran\n")
                self.assertIn(f"{path}:3: ", done.stderr)
                self.assertEqual(self.cli("rules", check=False).returncode, 1)
                for name in ("a", "torch_1_2_3"):
                    (SHM / name).unlink()

    @in_namespaces()
    def test_an_opt_out_outranks_a_file(self):
        self.write("[[rule]]\nreclaim = 'a*'\n")
        program = self.program(RAW + "import shmwarden").do("raw('a1'); raw('a2'); make('a3')")
        program.do(f"shmwarden.keep('shm', 'a2'); {keep('a3')}").kill()
        self.cli("sweep")
        self.assertEqual(names(), ["a2", "a3"])

    def test_the_lock_of_a_killed_git_does_not_block_the_next(self):
        self.write(
            f"[[rule]]\nreclaim = '{self.dir}/**/.git/index.lock'\nlifetime = 'next-create'\n"
        )
        git = "git -c user.name=a -c user.email=a@b"
        self.shell(
            f"git init -q a/b; cd a/b; echo 1 >f; git add f; {git} commit -qm f", cwd=self.dir
        )
        script = f"cd a/b; echo 2 >>f; GIT_EDITOR='kill -9 $PPID #' {git} commit -a || true"
        self.shell(script, cwd=self.dir)
        self.assertIn(
            "index.lock", self.command("git", "-C", "a/b", "add", "f", check=False).stderr
        )
        self.shell(f"cd a/b; {git} commit -qam again", cwd=self.dir)

    @in_namespaces()
    def test_a_rule_can_name_a_queue(self):
        self.write("[[rule]]\ntype = 'mq'\nreclaim = 'jobs*'\n")
        program = self.program(RAW)
        program.do(
            "for name in (b'/jobs', b'/other'): c.mq_open(name, os.O_CREAT, 0o600, None)"
        ).kill()
        self.cli("sweep")
        self.assertEqual([row["name"] for row in self.query("history")], ["/jobs"])


class FailOnLeak(_Seen):
    def leaks(self, script, *flags):
        return self.cli("run", "--fail-on-leak", *flags, "sh", "-c", script, cwd=SHM, check=False)

    @in_namespaces()
    def test_it_counts_what_is_seen_only_when_asked_and_never_a_habit(self):
        script = "touch a{0} k{0} __KMP_REGISTERED_LIB_{0} torch_1_2_{0}".format
        self.assertEqual(self.leaks(script(1)).returncode, 0)
        done = self.leaks(script(2), "--native", "--keep", "k*")
        self.assertEqual(done.returncode, 3)
        self.assertRegex(done.stderr, r"2 objects:(\n.*(a2|torch_1_2_2).*){2}\n$")

    def test_it_names_the_test(self):
        program = self.program(run=["--fail-on-leak"])
        for suffix in "ab":
            program.do(f"os.environ['PYTEST_CURRENT_TEST'] = 't.py::test_{suffix} (call)'")
            program.do(f"make({self.name(suffix)!r})")
        program.process.stdin.close()
        self.assertEqual(program.process.wait(), 3)
        self.assertRegex(program.stderr, rf"{self.name('b')}.* at t.py::test_b \(call\)")

    def test_it_warns_when_it_could_see_nothing(self):
        for script, flags, warns in [
            (f"{sys.executable} -I -c pass", [], True),
            (f"PYTHONPATH=. {sys.executable} -c pass", [], False),
            ("true", [], True),
            ("true", ["--native"], False),
        ]:
            done = self.leaks(script, *flags)
            self.assertEqual(
                (done.returncode, "could see nothing" in done.stderr), (0, warns), script
            )
