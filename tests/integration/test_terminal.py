"""What people see: tables, help, hints and completions."""

import contextlib
import fcntl
import os
import pty
import re
import struct
import termios

from tests.support import SHMWARDEN, Case


class Terminal(Case):
    def on_terminal(self, *words, columns=80, **env):
        ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        self.background(
            SHMWARDEN, *words, stdout=theirs, env={"TERM": "xterm", "NO_COLOR": "", **env}
        )
        os.close(theirs)
        output = b""
        with open(ours, "rb", 0) as screen, contextlib.suppress(OSError):
            while True:
                output += screen.read(4096)
        return output.decode()

    def commands(self):
        listing = self.cli("--help").stdout.partition("Commands:\n")[2].partition("\n\n")[0]
        return re.findall(r"^  (\w+)", listing, re.MULTILINE)

    def test_tables_fit_and_are_coloured_only_on_a_terminal(self):
        self.holder("long" * 40), self.holder("gone" * 40).kill()
        for command in ("ls", "history"):
            for columns in (40, 80):
                lines = self.on_terminal(command, columns=columns, NO_COLOR="1").splitlines()
                self.assertLessEqual(max(map(len, lines)), columns)
        self.assertIn("\x1b[", self.on_terminal("ls"))
        self.assertNotIn("\x1b", self.on_terminal("ls", NO_COLOR="1") + self.cli("ls").stdout)
        self.assertIn("long" * 40, self.cli("ls").stdout)

    def test_control_characters_are_escaped_everywhere(self):
        suffix = "\x1b[2J\n\x07'; DROP TABLE history; --"
        self.holder(suffix + "gone").kill()
        self.holder(suffix), self.segment(suffix + "stray")
        name = self.name(suffix)
        outputs = [self.cli(command).stdout for command in ("ls", "du", "history")]
        outputs += [self.cli("why", name + end).stdout for end in ("", "gone", "stray")]
        outputs += [self.cli("why", name + "x", check=False).stderr]
        outputs += [(self.scope() / "tracker.log").read_text()]
        self.assertNotRegex("".join(outputs), "[\x1b\x07]")
        self.assertEqual(self.query("history")[0]["name"], f"/{name}gone")

    def test_a_slip_gets_a_hint_and_exit_status_2(self):
        for words, hint in [
            (["histroy"], "did you mean 'history'"),
            (["list"], "did you mean 'ls'"),
            (["ls", "--jsno"], "did you mean '--json'"),
            (["ls", "--sort", "sise"], "did you mean 'size'"),
            (["history", "--since", "5 minutes"], "did you mean '5m'"),
            (["run", "--lifetime", "jobs", "--", "true"], "did you mean 'job'"),
            (["run"], "needs a command"),
            (["why"], "needs NAME"),
            (["lock", "--slots", "0", "x", "--", "true"], "above 0"),
            (["pick", "--among", ",", "--env", "X", "--", "true"], "no choices"),
        ]:
            done = self.cli(*words, check=False)
            self.assertEqual(done.returncode, 2, words)
            self.assertIn(hint, done.stderr)

    def test_a_flag_that_is_given_as_false_is_not_set(self):
        for yes, no in [("true", "false"), ("Y", "n"), (2, 0)]:
            self.assertEqual(self.cli("ls", f"--json={yes}").stdout.strip(), "[]")
            self.assertEqual(self.cli("ls", f"--json={no}").stdout, self.cli("ls").stdout)
        for value in ("", "perhaps"):
            done = self.cli("ls", f"--json={value}", check=False)
            self.assertEqual(done.returncode, 2)
            self.assertIn("--json is true or false", done.stderr)

    def test_words_that_only_look_like_options_are_not_taken_for_them(self):
        self.assertIn("'-x'", self.cli("why", "--", "-x", check=False).stderr)
        self.assertIn("nothing named '-5'", self.cli("why", "-5", check=False).stderr)
        words = ["--slots", "--help", "--", "-h"]
        done = self.cli("lock", "lock", "--slots=2", "printf", "%s ", *words)
        self.assertEqual(done.stdout.split(), words)

    def test_the_manual_and_the_completions_have_all_that_help_has(self):
        man, bash, zsh = (self.cli("manual", form).stdout for form in ("man", "bash", "zsh"))
        page = self.command("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rHY=0", input=man)
        self.assertEqual(page.stderr, "")
        self.command("zsh", "-n", input=zsh)
        self.assertGreaterEqual(len(self.commands()), 19)
        for command in self.commands():
            options = re.findall(
                r"^  (--[a-z-]+)", self.cli(command, "--help").stdout, re.MULTILINE
            )
            ask = f"COMP_WORDS=(x {command} --); COMP_CWORD=2; _shmwarden; echo ${{COMPREPLY[*]}}"
            offered = self.command("bash", input=bash + ask).stdout.split()
            self.assertCountEqual(offered, ["--help", *options])
            self.assertIn(f"shmwarden {command}", page.stdout)
            for option in options:
                self.assertIn(option, page.stdout)
                self.assertIn(option + "[", zsh)
