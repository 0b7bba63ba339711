"""The processes of a test that has a pid namespace of its own, and so has started them all."""

import contextlib
import os
import signal
from pathlib import Path

from tests.support import is_running, until


def other_processes(case):
    """The command lines, by pid, of all but the test and shmwarden's trackers."""
    assert os.getppid() == 1, "not in a pid namespace of its own"
    others = {1, os.getpid(), *case.trackers()}
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        if (pid := int(entry.name)) not in others and is_running(pid):
            with contextlib.suppress(OSError):
                found[pid] = (entry / "cmdline").read_bytes()
    return found


def kill_every_process(case):
    """So that none sees another die, and no helper is left to clean up."""
    while pids := list(other_processes(case)):
        case.signal(pids, signal.SIGSTOP)
        case.signal(pids, signal.SIGKILL)
        until(lambda: not any(map(is_running, pids)), "SIGKILL")
