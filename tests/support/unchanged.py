"""Compares a command under `run` with the same command alone."""

import contextlib
import shutil
import sys

from .case import SHM, Case

# It makes a file if it is given one.
SOURCE = r"""
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char** argv) {
  if (argc > 1) fclose(fopen(argv[1], "w"));
  puts(getenv("HOME") ? "has a home" : "has none");
  return 7;
}
"""


class Unchanged(Case):
    def compile(self, *flags, compiler="cc", source=SOURCE):
        program = self.dir / f"program{len(list(self.dir.glob('program*')))}"
        self.command(compiler, "-xc", "-", "-o", program, *flags, input=source)
        return program

    def assert_same(self, *words, modes=([], ["--native"]), **options):
        def outcome(done):
            return done.returncode, done.stdout, done.stderr

        alone = outcome(self.command(*words, check=False, **options))
        for flags in modes:
            self.forget()
            under = outcome(self.cli("run", *flags, "--", *words, check=False, **options))
            self.assertEqual(under, alone, f"run {flags} {words}")
        return alone

    def assert_same_by_every_route(self, program, status=7):
        script = self.dir / "script"
        script.write_text(f"#! {program} /dev/null\n")
        script.chmod(0o755)
        self.assertEqual(self.assert_same(program)[0], status)
        for route in (["bash", "-c"], ["dash", "-c"], ["env", "-i"], ["env"]):
            self.assert_same(*route, program)
        self.assert_same(sys.executable, "-c", f"import os; print(os.system('{program}'))")
        self.assert_same("env", script)

    def forget(self):
        for path in SHM.glob(f"{self.tag}*"):
            # The tracker may be reclaiming what a run with --native has just left.
            with contextlib.suppress(FileNotFoundError):
                shutil.rmtree(path) if path.is_dir() else path.unlink()

    def is_seen(self, *words, **options):
        """Whether a plain run sees the file that the command makes of its last word."""
        self.forget()
        self.cli("run", "--", *words, SHM / self.name(), check=False, **options)
        self.assertTrue((SHM / self.name()).exists(), words)
        return self.listed(self.name()) is not None
