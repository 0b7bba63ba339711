"""Runs this interpreter's own suites under `shmwarden run`."""

import contextlib
import os
import platform
import re
import signal
import subprocess
import sys
from collections import Counter

from tests.support import SHMWARDEN, Case, in_namespaces

from .exceptions import EXCEPTIONS

SUITES = (
    "test_multiprocessing_spawn",
    "test_multiprocessing_fork",
    "test_multiprocessing_forkserver",
    "test_concurrent_futures",
)
# Under any tracker this one can meet a deadlock in ProcessPoolExecutor.shutdown, which 3.13.0 has
# (https://github.com/python/cpython/issues/125451). It runs alone, so that it can be tried again.
RACY = "*ProcessPoolShutdownTest.test_processes_terminate"
_FAILURE = re.compile(r"^(?:ERROR|FAIL): (\w+) \(([\w.]+)\)", re.MULTILINE)


class Report:
    """What `python -m test -v` printed."""

    def __init__(self, status, text):
        self.succeeded = status == 0
        self.text = text
        self.met_the_deadlock = "Timeout (" in text and "in _on_queue_feeder_error" in text
        self.ran = self._total(r"^Ran (\d+) tests? in")
        self.skipped = self._total(r"^(?:OK|FAILED) \(.*skipped=(\d+)")
        # As Class.method. From 3.11 on the parentheses hold the method too.
        self.failed = [
            f"{place.removesuffix(f'.{method}').rpartition('.')[2]}.{method}"
            for method, place in _FAILURE.findall(self.text)
        ]

    def _total(self, pattern):
        return sum(map(int, re.findall(pattern, self.text, re.MULTILINE)))

    def details(self):
        first = _FAILURE.search(self.text)
        return self.text[first.start() :][:8000] if first else self.text[-8000:]


def _select(option, tests):
    return [word for test in tests for word in (option, f"*.{test}")]


class Suites(Case):
    def regrtest(self, *words, stock=False, timeout=1200):
        # A shell starts background commands with SIGINT ignored, and some tests send it.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        launcher = [] if stock else [SHMWARDEN, "run", "--"]
        command = [*launcher, sys.executable, "-m", "test", "-v", f"--timeout={timeout}", *words]
        log = self.dir / "log"  # Not a pipe, which the workers of a test that hung would keep open.
        with log.open("w") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            process = self.background(*command, env={"TMPDIR": self.dir}, **streams)
        status = process.wait()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        return Report(status, log.read_text(errors="replace"))

    def say(self, text):
        print(f"Python {platform.python_version()}: {text}", flush=True)

    def check(self, label, suite, report):
        self.say(
            f"{label}: {report.ran} run, {report.skipped} skipped, {len(report.failed)} failed"
        )
        if report.failed:
            stock = self.regrtest(*_select("--match", report.failed), suite, stock=True)
            self.say(f"of {report.failed}, the stock tracker also fails {stock.failed}")
        self.assertTrue(report.succeeded and report.ran, report.details())
        self.assertNotIn("shmwarden: warning", report.text)

    @in_namespaces(timeout=5400)
    def test_all_but_the_exceptions_pass(self):
        ignored = _select("--ignore", [*EXCEPTIONS, RACY])
        for suite in SUITES:
            with self.subTest(suite):
                self.check(suite, suite, self.regrtest(*ignored, suite))

    @in_namespaces(timeout=1200)
    def test_the_preload_library_changes_no_result(self):
        for suite in ("test_subprocess", "test_os", "test_posix"):
            stock, ours = self.regrtest(suite, stock=True), self.regrtest(suite)
            self.say(f"{suite}: {ours.ran} run, {ours.skipped} skipped, failed: {ours.failed}")
            self.assertTrue(ours.ran, ours.details())
            results = [(one.ran, one.skipped, one.failed) for one in (ours, stock)]
            self.assertEqual(*results, ours.details())

    @in_namespaces(timeout=1200)
    def test_the_racy_one_passes(self):
        suite = "test_concurrent_futures"
        for _ in range(3):
            report = self.regrtest(*_select("--match", [RACY]), suite, timeout=120)
            if not report.met_the_deadlock:
                break
            self.say(f"{RACY} met CPython's own deadlock")
        self.check(RACY, suite, report)

    @in_namespaces(timeout=1200)
    def test_each_exception_is_needed(self):
        """This also shows that the suites do run with the shim."""
        selection = [*_select("--match", EXCEPTIONS), *SUITES]
        stock, ours = self.regrtest(*selection, stock=True), self.regrtest(*selection)
        self.assertTrue(stock.succeeded, stock.details())
        for test, count in Counter(ours.failed).items():
            self.say(f"excepted, {count} of {test}: {EXCEPTIONS[test]}")
        self.assertTrue(ours.failed, "the shim was not in use")
        self.assertEqual(len(ours.failed), ours.ran - ours.skipped, "an excepted test passes")
