"""One run of a pipeline, in namespaces where every other process and object is the test's own."""

import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.ecosystem.processes import other_processes
from tests.support import SHMWARDEN

PIPELINES = Path(__file__).with_name("pipelines")
LAUNCHERS = {
    "stock": [],
    "shmwarden": [SHMWARDEN, "run", "--"],
    "native": [SHMWARDEN, "run", "--native", "--"],
}
_STOCK_TRACKER = b"resource_tracker import main"
_CLEANERS = (_STOCK_TRACKER, b"torch_shm_manager")
_WARNING = re.compile(r"resource_tracker:|shmwarden:|resource_tracker\.py.* in main$", re.MULTILINE)
_PATIENCE = 180  # Importing PyTorch three times is slow on a busy machine.
_EXIT_GRACE = 15  # The stock tracker and torch_shm_manager can wait for each other for ever.
_ORPHANS_GRACE = 15  # PyTorch's workers look for their parent every 5 s.


def _within(seconds, condition):
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return result


class Job:
    def __init__(self, case, library, tracker, mode, directory):
        self._case = case
        logs = Path(tempfile.mkdtemp(dir=case.dir))
        self._out, self._errors, self._log = (logs / name for name in ("out", "err", "started"))
        (directory / "tmp").mkdir(exist_ok=True)
        env = {"TMPDIR": directory / "tmp", "PYTHONPATH": PIPELINES, "INTERPRETER_LOG": self._log}
        command = [*LAUNCHERS[tracker], sys.executable, PIPELINES / f"with_{library}.py", mode]
        with self._out.open("w") as out, self._errors.open("w") as errors:
            self.process = case.background(
                *command,
                cwd=directory,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=errors,
            )
        self._exit_grace = _EXIT_GRACE if tracker == "stock" else _PATIENCE
        self.hung = self.had_orphans = False

    @property
    def output(self):
        return self._out.read_text().strip()

    @property
    def stderr(self):
        return self._errors.read_text(errors="replace")

    @property
    def warned(self):
        return bool(_WARNING.search(self.stderr))

    @property
    def stock_trackers(self):
        return self._log.read_bytes().count(_STOCK_TRACKER)

    @property
    def failed(self):
        return not self.output if self.hung else self.process.returncode != 0

    def wait_until_held(self):
        self._wait_for_output()
        assert self.output == "held", self.stderr

    def wait(self):
        """Until its last process has gone. Those that stay are killed, as a user would."""
        self._wait_for_output()
        self.hung = not _within(self._exit_grace, lambda: self.process.poll() is not None)
        self.process.kill()
        self.process.wait()
        self.had_orphans = not _within(_ORPHANS_GRACE, lambda: not self._workers())

        def all_gone():
            self._case.signal(self._workers(), signal.SIGKILL)
            return not other_processes(self._case)

        assert _within(_PATIENCE, all_gone), f"still running: {other_processes(self._case)}"
        return self

    def _wait_for_output(self):
        _within(_PATIENCE, lambda: self.output or self.process.poll() is not None)

    def _workers(self):
        """All but those that clean up after the others. A dying process has no command line."""
        return [
            pid
            for pid, command in other_processes(self._case).items()
            if command and not any(mark in command for mark in _CLEANERS)
        ]
