"""Runs this interpreter's own suites under `shmwarden run`."""

import platform
import re
import signal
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
_FAILURE = re.compile(r"^(?:ERROR|FAIL): (\w+) \(([\w.]+)\)", re.MULTILINE)


class Report:
    """What `python -m test -v` printed."""

    def __init__(self, done):
        self.succeeded = done.returncode == 0
        self.text = done.stdout + done.stderr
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
    def regrtest(self, *words, stock=False):
        # A shell starts background commands with SIGINT ignored, and some tests send it.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        launcher = [] if stock else [SHMWARDEN, "run", "--"]
        command = [*launcher, sys.executable, "-m", "test", "-v", "--timeout=1200", *words]
        return Report(self.command(*command, check=False, timeout=None, env={"TMPDIR": self.dir}))

    def say(self, text):
        print(f"Python {platform.python_version()}: {text}", flush=True)

    @in_namespaces(timeout=5400)
    def test_all_but_the_exceptions_pass(self):
        for suite in SUITES:
            with self.subTest(suite):
                report = self.regrtest(*_select("--ignore", EXCEPTIONS), suite)
                counts = f"{report.ran} run, {report.skipped} skipped, {len(report.failed)} failed"
                self.say(f"{suite}: {counts}")
                if report.failed:
                    stock = self.regrtest(*_select("--match", report.failed), suite, stock=True)
                    self.say(f"of {report.failed}, the stock tracker also fails {stock.failed}")
                self.assertTrue(report.succeeded and report.ran, report.details())
                self.assertNotIn("shmwarden: warning", report.text)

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
