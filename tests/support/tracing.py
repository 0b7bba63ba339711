"""Kills or holds a process at an exact system call."""

import contextlib
import ctypes
import os
import signal
import time
from pathlib import Path

from .program import PATIENCE

_libc = ctypes.CDLL(None, use_errno=True)
_libc.ptrace.argtypes = [ctypes.c_long] * 4
_DETACH, _SYSCALL, _SEIZE, _INTERRUPT = 17, 24, 0x4206, 0x4207
_TRACESYSGOOD, _WALL = 1, 0x40000000
_RECVMSG = {"x86_64": "47", "aarch64": "212"}


def _seize(pid):
    if _libc.ptrace(_SEIZE, pid, 0, _TRACESYSGOOD) != 0:
        raise OSError(ctypes.get_errno(), "cannot trace")
    _libc.ptrace(_INTERRUPT, pid, 0, 0)
    os.waitpid(pid, _WALL)


@contextlib.contextmanager
def held_at_next_receive(pid, trigger):
    """Calls `trigger`, and holds `pid` on its way into its next `recvmsg`."""
    _seize(pid)
    try:
        trigger()
        deadline, call = time.monotonic() + PATIENCE, Path(f"/proc/{pid}/syscall")
        while call.read_text().split()[0] != _RECVMSG[os.uname().machine]:
            assert time.monotonic() < deadline, "it receives nothing"
            _libc.ptrace(_SYSCALL, pid, 0, 0)
            os.waitpid(pid, _WALL)
        yield
    finally:
        _libc.ptrace(_DETACH, pid, 0, 0)


@contextlib.contextmanager
def stepped(pid):
    """Holds `pid`. Gives a function that lets it make one call, and is false if it sleeps in it."""

    def step():
        for _ in ("in", "out"):
            _libc.ptrace(_SYSCALL, pid, 0, 0)
            while os.waitpid(pid, _WALL | os.WNOHANG)[0] == 0:
                if Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "S":
                    _libc.ptrace(_INTERRUPT, pid, 0, 0)
                    os.waitpid(pid, _WALL)
                    return False
        return True

    _seize(pid)
    try:
        yield step
    finally:
        _libc.ptrace(_DETACH, pid, 0, 0)


def kill_at_step(pid, step, trigger, is_done):
    """Calls `trigger`, and kills `pid` on its way into or out of a call, at stop number `step`.

    If `is_done` says so first, it is killed there. Returns whether the step was reached.
    """
    _seize(pid)
    trigger()
    deadline = time.monotonic() + PATIENCE
    try:
        for _ in range(step):
            _libc.ptrace(_SYSCALL, pid, 0, 0)
            while os.waitpid(pid, _WALL | os.WNOHANG)[0] == 0:
                if is_done():
                    return False
                assert time.monotonic() < deadline, "it neither goes on nor finishes"
        return True
    finally:
        os.kill(pid, signal.SIGKILL)
        while os.WIFSTOPPED(os.waitpid(pid, _WALL)[1]):
            pass
