"""A Python program that a test drives one statement at a time."""

import contextlib
import json
import os
import select
import signal
import subprocess
import tempfile
import textwrap
import time
from pathlib import Path

PATIENCE = 30

PRELUDE = """\
import json, multiprocessing as mp, os, signal, sys, time
from multiprocessing import resource_tracker
from multiprocessing.shared_memory import SharedMemory

def make(name=None, size=4096):
    segment = SharedMemory(name, create=True, size=size)
    segment.buf[0] = 42
    segment.close()
    return segment.name

def consume(name):
    segment = SharedMemory(name)
    assert segment.buf[0] == 42
    segment.close()
    segment.unlink()

def park(*_):
    time.sleep(600)
"""

OBEY = """
if __name__ == "__main__":
    for _line in sys.stdin:
        _mode, _code = json.loads(_line)
        try:
            _reply = [True, eval(compile(_code, "<test>", _mode), globals())]
        except BaseException as _error:
            _reply = [False, f"{type(_error).__name__}: {_error}"]
        os.write(1, json.dumps(_reply, default=str).encode() + b"\\n")
"""


class ProgramError(Exception):
    """An exception in the program, as "Type: message"."""


def until(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.002)
    return result


def await_check_up():
    checked = time.monotonic()
    until(lambda: time.monotonic() - checked > 1.1, "the library's next check-up to be due")


def keep(name):
    """The statement by which a program keeps that segment."""
    return f"resource_tracker.unregister('/{name}', 'shared_memory')"


def state_of(pid):
    """The kernel's letter for it, such as S for asleep."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def is_running(pid):
    try:
        return state_of(pid) not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Program:
    def __init__(self, launcher, definitions, directory, env):
        descriptor, script = tempfile.mkstemp(".py", "program_", directory)
        os.fchmod(descriptor, 0o644)  # Another user may be the one to run it.
        with open(descriptor, "w") as file:
            file.write(PRELUDE + textwrap.dedent(definitions) + OBEY)
        self._errors = Path(script + ".stderr")
        with self._errors.open("w") as errors:
            self.process = subprocess.Popen(
                [*map(str, launcher), script],
                bufsize=0,
                cwd=directory,
                env=env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
            )
        self.pid = self.process.pid

    def begin(self, code, mode="exec"):
        """Sends code without waiting for it to finish."""
        self.process.stdin.write(json.dumps([mode, textwrap.dedent(code)]).encode() + b"\n")

    def has_replied(self, timeout=0):
        return bool(select.select([self.process.stdout], [], [], timeout)[0])

    def reply(self, timeout=PATIENCE):
        assert self.has_replied(timeout), f"the program hangs: {self.stderr}"
        line = self.process.stdout.readline()
        assert line, f"the program has ended: {self.stderr}"
        succeeded, value = json.loads(line)
        if not succeeded:
            raise ProgramError(value)
        return value

    def do(self, code):
        self.begin(code)
        self.reply()
        return self

    def exec_again(self):
        """The same program then takes the commands, as a new image."""
        answer = r"os.write(1, b'[true, null]\n')"
        return self.do(f"{answer}; os.execv(sys.executable, [sys.executable, *sys.argv])")

    def eval(self, expression):
        self.begin(expression, "eval")
        return self.reply()

    @property
    def stderr(self):
        return self._errors.read_text(errors="replace")

    def finish(self):
        """Lets it exit, checks that it succeeded, and returns its stderr."""
        self.process.stdin.close()
        assert self.process.wait(PATIENCE) == 0, self.stderr
        return self.stderr

    def kill(self, number=signal.SIGKILL, group=False):
        (os.killpg if group else os.kill)(self.pid, number)
        return self.process.wait(PATIENCE)

    def close(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.process.wait()
        self.process.stdin.close()
        self.process.stdout.close()
