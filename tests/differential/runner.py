"""Runs a program under both trackers, and describes a failure so that it can be replayed."""

import json
import subprocess
import tempfile
from pathlib import Path

from tests.support import SHMWARDEN

from .compare import Run, Verdict, compare

_TEMPLATE = Path(__file__).with_name("template.py").read_text()


def source_of(steps):
    lines = "".join(f"    {json.dumps(step)},  # {number}\n" for number, step in enumerate(steps))
    return _TEMPLATE.replace("STEPS = []", f"STEPS = [\n{lines}]", 1)


class Runner:
    """It uses the tracker and the directory of a `Case`. Several threads may share it."""

    def __init__(self, case, python):
        self.case, self.python = case, python
        case.cli("sweep")

    def check(self, steps):
        """The verdict, and the steps that it refers to.

        Once a step has had different outcomes, for a good reason, the two runs are different
        programs. The rest is checked by running both again without that step.
        """
        rows = set()
        while True:
            verdict = self._check_once(steps)
            verdict.rows = rows = rows | verdict.rows
            if verdict.failure or verdict.step is None:
                return verdict, steps
            steps = _without(steps, verdict.step)

    def _check_once(self, steps):
        with tempfile.NamedTemporaryFile("w", suffix=".py", dir=self.case.dir) as program:
            program.write(source_of(steps))
            program.flush()
            commands = {
                "stock": [self.python, program.name],
                "shmwarden": [SHMWARDEN, "run", "--", self.python, program.name, SHMWARDEN],
            }
            runs = []
            for tracker, command in commands.items():
                runs.append(run := self._run(command))
                if len(run.records) <= len(steps):
                    failure = f"the program breaks off under {tracker}: {run.stderr}"
                    return Verdict(failure=failure, step=len(run.records))
        return compare(*runs)

    def _run(self, command):
        # The conductor gives up on a step that hangs, and only it can end all that it started.
        with tempfile.TemporaryFile("a+", errors="replace", dir=self.case.dir) as stderr:
            done = subprocess.run(
                command,
                cwd=self.case.dir,
                env=self.case.env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=stderr,
            )
            stderr.seek(0)
            return Run(list(map(json.loads, done.stdout.splitlines())), stderr.read())

    def shrink(self, verdict, steps):
        """Drops each step without which it fails in the same way."""
        if "breaks off" in verdict.failure:
            return verdict, steps  # Each try could take until the conductor gives up.
        steps = steps[: verdict.step + 1]
        for number in reversed(range(len(steps))):
            shorter = _without(steps, number)
            tried = self._check_once(shorter)
            if tried.failure == verdict.failure:
                verdict, steps = tried, shorter
        return verdict, steps

    def summary(self, seed, verdict, steps):
        step = json.dumps(steps[verdict.step]) if verdict.step < len(steps) else "the end"
        return f"seed {seed} on {self.python}, step {verdict.step}, {step}: {verdict.failure}"

    def replay(self, seed, verdict, steps):
        verdict, steps = self.shrink(verdict, steps)
        summary = self.summary(seed, verdict, steps)
        return f"{summary}\n----- program.py\n{source_of(steps)}----- {summary}"


def _without(steps, number):
    return steps[:number] + steps[number + 1 :]
