"""Ends each pipeline in each way under each tracker, checks what is left, and starts it again."""

import contextlib
import os
import signal
import tempfile
from pathlib import Path

from tests.ecosystem.processes import kill_every_process
from tests.support import Case, in_namespaces, until

from .job import Job
from .leftovers import Leftovers

HEADER = "| Library | Ending | Stock tracker | shmwarden | `run --native` |\n|---|---|---|---|---|"
ENDINGS = {
    "its end": None,
    "Ctrl-C": (os.killpg, signal.SIGINT),
    "SIGKILL, main": (os.kill, signal.SIGKILL),
    "SIGKILL, group": (os.killpg, signal.SIGKILL),
    "SIGKILL, all": (None, signal.SIGKILL),
}
# What must be gone.
BY_CATALOGUE = ["registered", "tensor", "libomp", "directory"]
RECLAIMED = {"shmwarden": BY_CATALOGUE, "native": BY_CATALOGUE}
isolated = in_namespaces(shm_size="1g", timeout=3600)


class Trial:
    """One ending and the restart that follows it, with nothing cleaned up in between."""

    def __init__(self, case, library, tracker, ending):
        directory = Path(tempfile.mkdtemp(dir=case.dir))
        self.job = Job(case, library, tracker, "hold" if ending else "finish", directory)
        self.expected_status = -ending[1] if ending else 0
        if ending:
            self.job.wait_until_held()
            assert Leftovers(directory).of("registered"), "the pipeline has nothing to leak"
            send, number = ending
            send(self.job.process.pid, number) if send else kill_every_process(case)
        self.job.wait()
        self.left = self._settle(directory, tracker)
        self.records = [] if tracker == "stock" else case.query("ls")
        self.notes = self.left.describe()
        self.restart = Job(case, library, tracker, "finish", directory).wait()
        self.left_by_restart = self._settle(directory, tracker)
        self.left_by_restart.remove()

    @staticmethod
    def _settle(directory, tracker):
        with contextlib.suppress(AssertionError):  # It is reported after the table's row.
            until(lambda: not Leftovers(directory).of(*RECLAIMED.get(tracker, [])))
        return Leftovers(directory)

    def __str__(self):
        facts = {
            "hangs at exit": self.job.hung,
            "orphans": self.job.had_orphans,
            "warning": self.job.warned,
            "restart fails": self.restart.failed,
        }
        return "; ".join([", ".join(self.notes) or "nothing", *filter(facts.get, facts)])


class Endings(Case):
    def check(self, library, *trackers):
        result = None
        for label, ending in ENDINGS.items():
            stock = Trial(self, library, "stock", ending)
            trials = {tracker: Trial(self, library, tracker, ending) for tracker in trackers}
            cells = [library, label, stock, *(trials.get(tracker, "") for tracker in RECLAIMED)]
            print("|", " | ".join(map(str, cells)), "|", flush=True)
            if not ending:
                self.assertFalse(stock.job.failed, stock.job.stderr)
                result = stock.job.output
            self.assertTrue(stock.job.stock_trackers, "a stock tracker would go unnoticed")
            for tracker, trial in trials.items():
                with self.subTest(ending=label, tracker=tracker):
                    self.compare(trial, stock, result, RECLAIMED[tracker])

    def compare(self, trial, stock, result, reclaimed):
        job, restart = trial.job, trial.restart
        self.assertEqual(job.process.returncode, trial.expected_status, job.stderr)
        self.assertEqual(job.output, stock.job.output)
        self.assertEqual(trial.left.of(*reclaimed), [])
        self.assertEqual(trial.records, [])
        self.assertEqual(restart.process.returncode, 0, restart.stderr)
        self.assertEqual(restart.output, result)
        self.assertEqual(trial.left_by_restart.of(*reclaimed), [])
        for run in (job, restart):
            self.assertFalse(run.hung, run.stderr)
            self.assertFalse(run.warned, run.stderr)
            self.assertEqual(run.stock_trackers, 0)

    @isolated
    def test_grain(self):
        self.check("grain", "shmwarden")

    @isolated
    def test_streaming(self):
        self.check("streaming", "shmwarden")

    @isolated
    def test_pytorch(self):
        self.check("pytorch", "shmwarden", "native")

    @isolated
    def test_joblib(self):
        self.check("joblib", "shmwarden")

    @isolated
    def test_multiprocess(self):
        self.check("multiprocess", "shmwarden")
