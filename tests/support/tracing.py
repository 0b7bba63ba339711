"""Kills a process at an exact system call."""

import ctypes
import os
import signal
import time

from .program import PATIENCE

_libc = ctypes.CDLL(None, use_errno=True)
_libc.ptrace.argtypes = [ctypes.c_long] * 4
_SYSCALL, _SEIZE, _INTERRUPT = 24, 0x4206, 0x4207
_TRACESYSGOOD, _WALL = 1, 0x40000000


def kill_at_step(pid, step, trigger, is_done):
    """Calls `trigger`, and kills `pid` on its way into or out of a call, at stop number `step`.

    If `is_done` says so first, it is killed there. Returns whether the step was reached.
    """
    if _libc.ptrace(_SEIZE, pid, 0, _TRACESYSGOOD) != 0:
        raise OSError(ctypes.get_errno(), "cannot trace")
    _libc.ptrace(_INTERRUPT, pid, 0, 0)
    os.waitpid(pid, _WALL)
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
