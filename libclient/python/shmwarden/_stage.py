"""A copy of a data set that jobs share. A helper process does the work, and holds the copy."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import os
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

from ._library import check, lib

_MARK = "SHMWARDEN_STAGE_"
_FOR_EVER = 10 * 365 * 86400


@contextlib.contextmanager
def stage(
    source: str | os.PathLike[str],
    place: str | os.PathLike[str],
    *,
    timeout: float | None = None,
    quiet: bool = False,
) -> Iterator[Path]:
    """Gives the path of a whole, current copy of `source` at `place`, as `shmwarden stage` does.

    It raises OSError: with ENOSPC if the copy cannot fit, with EEXIST if something else is at
    `place`, and with ETIMEDOUT if jobs still use an older copy. With a `timeout` in seconds it
    waits so long for those, and no longer for a job that copies.
    """
    mark = _MARK + os.urandom(8).hex()
    words = [f"--for-python={os.getpid()}", f"--mark={mark}=1", f"--quiet={bool(quiet)}"]
    if timeout is not None:
        words.append(f"--timeout={timeout if 0 <= timeout < _FOR_EVER else _FOR_EVER:f}")
    with contextlib.ExitStack() as stack:
        channel = _start_helper([*words, _as_operand(source), _as_operand(place)], stack)
        paths = _read_answer(channel)
        # With these locks the copy stays for our forks, and even if the helper is killed.
        for path in paths:
            lock = _Descriptor(os.open(path, os.O_RDONLY | os.O_NOFOLLOW))
            stack.callback(lock.close)
            fcntl.flock(lock.number, fcntl.LOCK_SH)
        os.environ[mark] = "1"
        stack.callback(os.environ.pop, mark, None)
        yield Path(os.fsdecode(paths[0]))


class _Descriptor:
    """One that the program may close behind our back, as a daemon does."""

    def __init__(self, number: int) -> None:
        self.number = number
        self._facts = os.fstat(number)

    def is_ours(self) -> bool:
        try:
            return os.path.samestat(os.fstat(self.number), self._facts)
        except OSError:
            return False

    def close(self) -> None:
        if self.is_ours():
            os.close(self.number)


def _start_helper(words: list[str], stack: contextlib.ExitStack) -> _Descriptor:
    ours, theirs = socket.socketpair()
    ours.setblocking(True)  # The program may have set a default timeout.
    channel = _Descriptor(ours.detach())
    stack.callback(channel.close)
    stack.callback(_dismiss, channel, os.getpid())
    # With the mark of another block, that one's helper would wait for this one.
    env = {key: value for key, value in os.environ.items() if not key.startswith(_MARK)}
    with theirs:
        subprocess.call(
            [_find_program(), "stage", *words],
            stdin=theirs.fileno(),
            stdout=subprocess.DEVNULL,
            env=env,
            start_new_session=True,
        )
    return channel


def _find_program() -> bytes:
    path = ctypes.c_char_p()
    check(lib.shmwarden_hook_program(ctypes.byref(path)))
    try:
        return path.value or b""
    finally:
        lib.shmwarden_free(path)


def _as_operand(path: str | os.PathLike[str]) -> str:
    text = os.fsdecode(path)
    return os.path.join(".", text) if text.startswith("-") else text


def _read_answer(channel: _Descriptor) -> list[bytes]:
    """tracker/cli/stage_helper.h has its form."""
    answer = b""
    while answer.count(b"\0") < 3:
        more = os.read(channel.number, 4096)
        if not more:
            raise OSError(errno.EIO, "`shmwarden stage` has ended before the copy was ready")
        answer += more
    number, text, record, _ = answer.split(b"\0")
    if int(number) == errno.EINVAL:
        raise ValueError(text.decode(errors="replace"))
    if int(number) != 0:
        raise OSError(int(number), text.decode(errors="replace"))
    return [text, record]


def _dismiss(channel: _Descriptor, owner: int) -> None:
    """Returns when the copy has gone, if we were its last user."""
    if os.getpid() != owner or not channel.is_ours():
        return
    with socket.socket(fileno=os.dup(channel.number)) as ours, contextlib.suppress(ConnectionError):
        ours.setblocking(True)
        ours.send(b"\n", socket.MSG_NOSIGNAL)
        while ours.recv(4096):
            pass
