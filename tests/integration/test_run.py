"""run and reap."""

import os
import re
import signal
import sys

from tests.support import ROOT, SHM, SHMWARDEN, Case, is_running, until

ORPHAN = """
    def work(name, started):
        signal.signal(signal.SIGTERM, signal.SIG_IGN if name.endswith("deaf") else signal.SIG_DFL)
        make(name); started.send(os.getpid()); park()
    def start_worker(name):
        ours, theirs = mp.Pipe()
        mp.get_context("spawn").Process(target=work, args=(name, theirs)).start()
        return ours.recv()
"""


class Run(Case):
    def test_the_demonstration_shows_both_sides(self):
        demo = [sys.executable, ROOT / "libclient/examples/crash.py"]
        ours, stock = self.cli("run", "--", *demo), self.command(*demo)
        self.assertEqual((ours.stdout.count(": ok"), ours.stderr), (3, ""))
        self.assertIn("checkpoint stays", ours.stdout)
        self.assertEqual(stock.stdout.count("WRONG"), 3)
        for path in re.findall(r"/dev/shm/[\w-]+", ours.stdout + stock.stdout):
            self.assertFalse(os.path.exists(path))

    def test_the_command_gets_its_pid_its_words_and_its_exit_status(self):
        words = ["[a,b]", "--native", "--", "", "--help"]
        script = ["sh", "-c", 'printf "%s\\n" $$ "$@"; exit 7', "sh"]
        for separator in (["--"], []):
            process = self.background(SHMWARDEN, "run", *separator, *script, *words)
            self.assertEqual(process.stdout.read().splitlines(), [str(process.pid), *words])
            self.assertEqual(process.wait(), 7)

    def test_a_command_that_cannot_run_exits_as_in_a_shell(self):
        for flags in ([], ["--fail-on-leak"], ["--native"]):
            missing = self.cli("run", *flags, "--", "no-such-command", check=False)
            self.assertEqual(missing.returncode, 127)
            self.assertIn("'no-such-command': command not found", missing.stderr)
        self.assertEqual(self.cli("run", "--", self.dir, check=False).returncode, 126)

    def test_a_dead_runs_leftovers_go_before_the_command_starts(self):
        self.kill_trackers(self.holder().pid)
        self.cli("run", "--", "test", "!", "-e", SHM / self.name())

    def test_lifetime_applies_to_all_that_the_shim_registers(self):
        creator = self.holder(run=["--lifetime", "last-user"])
        attacher = self.program().do(f"SharedMemory({self.name()!r})")
        creator.kill()
        self.assert_stays(self.name())
        attacher.kill()
        self.assert_goes(self.name())

    def test_fail_on_leak_names_the_object_its_maker_and_the_line(self):
        self.holder("someone-elses").kill()
        program = self.holder(run=["--fail-on-leak"], env={"SHMWARDEN_TRACE": "1"})
        maker = program.eval("os.getpid()")
        program.process.stdin.close()
        self.assertEqual(program.process.wait(), 3)
        self.assertRegex(program.stderr, rf"1 object:\n.*{self.name()}.*process {maker} .*\.py:6\n")

    def test_fail_on_leak_passes_a_tidy_program_and_its_death_by_signal(self):
        tidy = "consume(make()); mp.get_context('spawn').Lock()"
        self.assertEqual(self.program(run=["--fail-on-leak"]).do(tidy).finish(), "")
        self.assertEqual(self.program(run=["--fail-on-leak"]).do(tidy).kill(signal.SIGTERM), -15)


class Orphans(Case):
    def job(self, *flags):
        main = self.program(ORPHAN, run=flags)
        return main, [main.eval(f"start_worker({self.name(one)!r})") for one in ("a", "deaf")]

    def test_nothing_is_killed_until_reap_is_asked_to(self):
        main, workers = self.job()
        job = self.listed(self.name())["job"]
        self.assertIn("not orphaned", self.cli("reap", job, check=False).stderr)
        main.kill()
        self.assertIn(f"shmwarden reap {job}", self.cli("ls").stdout)
        self.assertIn(f"orphaned: {job}", self.cli("reap", "typo", check=False).stderr)
        self.assertTrue(all(map(is_running, workers)))
        bystander = self.holder("bystander")
        self.assertIn("Ended 2 workers; reclaimed 2 objects", self.cli("reap", job).stdout)
        self.assertFalse(any(map(is_running, workers)))
        self.assertEqual([row["owner"]["pid"] for row in self.query("ls")], [bystander.pid])

    def test_reap_all_ends_every_orphaned_job_and_no_other(self):
        main, workers = self.job()
        other = self.program(ORPHAN)
        workers.append(other.eval(f"start_worker({self.name('b')!r})"))
        bystander = self.program(ORPHAN)
        its_worker = bystander.eval(f"start_worker({self.name('c')!r})")
        self.assertIn("No job", self.cli("reap", "--all").stdout)
        main.kill()
        other.kill()
        self.assertIn("Ended 3 workers", self.cli("reap", "--all").stdout)
        self.assertEqual(list(filter(is_running, [*workers, its_worker])), [its_worker])

    def test_kill_orphans_ends_them_when_their_main_process_dies(self):
        main, workers = self.job("--kill-orphans")
        main.kill()
        until(lambda: not any(map(is_running, workers)), "the workers to end")
        self.assert_goes(self.name())
        self.assert_goes(self.name("deaf"))


class KillTree(Case):
    # Each has a session of its own and no environment, and its parent has gone.
    RANKS = """
        import subprocess
        def rank(script):
            line = f"setsid sh -c '{script}; echo $$; exec >&-; while sleep 0.01; do :; done' &"
            return int(subprocess.Popen(line, shell=True, env={}, stdout=-1).stdout.readline())
    """

    def launcher(self):
        main = self.program(self.RANKS, run=["--kill-tree"]).do(f"make({self.name()!r})")
        return main, main.eval("""rank('trap "echo >asked; exit" TERM')""")

    def test_the_tree_ends_however_the_command_does(self):
        bystander = self.background("sleep", "600")
        endings = {
            "exit": lambda main: main.finish(),
            "the command": lambda main: os.kill(main.eval("os.getpid()"), signal.SIGKILL),
            "shmwarden": lambda main: main.kill(),
            "the group": lambda main: main.kill(group=True),
        }
        for way, end in endings.items():
            with self.subTest(way):
                main, rank = self.launcher()
                end(main)
                until(lambda rank=rank: not is_running(rank), "the rank to end")
                (self.dir / "asked").unlink()
                self.assert_goes(self.name())
        self.assertIsNone(bystander.poll())

    def test_one_that_ignores_sigterm_is_killed_before_run_returns_the_commands_status(self):
        main = self.program(self.RANKS, run=["--kill-tree"])
        rank = main.eval("""rank('trap "" TERM')""")
        self.assertEqual(main.kill(signal.SIGHUP), -signal.SIGHUP)
        self.assertFalse(is_running(rank))
