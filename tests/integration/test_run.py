"""run and reap."""

import os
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
        self.assertEqual((ours.stdout.count(": ok"), ours.stderr), (2, ""))
        self.assertEqual(stock.stdout.count("WRONG"), 2)
        for line in (ours.stdout + stock.stdout).splitlines():
            self.assertFalse(line.startswith("A program") and os.path.exists(line.split()[-1][:-1]))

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

    def test_kill_orphans_ends_them_when_their_main_process_dies(self):
        main, workers = self.job("--kill-orphans")
        main.kill()
        until(lambda: not any(map(is_running, workers)), "the workers to end")
        self.assert_goes(self.name())
        self.assert_goes(self.name("deaf"))
