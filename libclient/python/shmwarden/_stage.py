"""A copy of a data set that jobs share, and that goes after the last of them."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from ._library import check, lib


@contextlib.contextmanager
def stage(
    source: str | os.PathLike[str],
    place: str | os.PathLike[str],
    *,
    timeout: float = 0,
    quiet: bool = False,
) -> Iterator[Path]:
    """Gives the path of a whole, current copy of `source` at `place`, as `shmwarden stage` does.

    It raises OSError: with ENOSPC if the copy cannot fit, with EEXIST if something else is at
    `place`, and with ETIMEDOUT if jobs still use an older copy after `timeout` seconds.
    """
    flags = ["--for-python", f"--timeout={timeout:f}", *(["--quiet"] if quiet else [])]
    # The helper holds the copy until its input ends, which this process's death also brings about.
    helper = subprocess.Popen(
        [_find_program(), "stage", *flags, _as_operand(source), _as_operand(place)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        start_new_session=True,
    )
    assert helper.stdin and helper.stdout
    owner, locks = os.getpid(), []
    try:
        paths = _read_answer(helper.stdout)
        # With these the copy stays even if the helper is killed.
        for path in paths:
            locks.append(os.open(path, os.O_RDONLY | os.O_NOFOLLOW))
            fcntl.flock(locks[-1], fcntl.LOCK_SH)
        yield Path(os.fsdecode(paths[0]))
    finally:
        is_owner = os.getpid() == owner
        for lock in locks:
            if is_owner:  # To close it would not do, if a fork has copied it.
                fcntl.flock(lock, fcntl.LOCK_UN)
            os.close(lock)
        if is_owner:
            _dismiss(helper)
        helper.stdin.close()
        helper.stdout.close()


def _find_program() -> bytes:
    path = ctypes.c_char_p()
    check(lib.shmwarden_hook_program(ctypes.byref(path)))
    try:
        return path.value or b""
    finally:
        lib.shmwarden_free(path)


def _as_operand(path: str | os.PathLike[str]) -> str:
    text = os.fspath(path)
    return os.path.join(".", text) if text.startswith("-") else text


def _read_answer(pipe: IO[bytes]) -> list[bytes]:
    """It is three fields that end in a NUL: 0 and the two files to lock, or an errno and why."""
    answer = b""
    while answer.count(b"\0") < 3:
        more = pipe.read(4096)
        if not more:
            raise OSError(errno.EIO, "`shmwarden stage` has ended before the copy was ready")
        answer += more
    number, *rest = answer.split(b"\0")[:3]
    if int(number) == errno.EINVAL:
        raise ValueError(rest[0].decode(errors="replace"))
    if int(number) != 0:
        raise OSError(int(number), rest[0].decode(errors="replace"))
    return rest


def _dismiss(helper: subprocess.Popen[bytes]) -> None:
    """Returns when the copy has gone, if we were its last user."""
    assert helper.stdin
    # To close the pipe would not do, if a fork has copied it. A program may have made SIGPIPE fatal
    # again, so nothing is written to a helper that has ended.
    if helper.poll() is None:
        with contextlib.suppress(BrokenPipeError):
            helper.stdin.write(b"\n")
    helper.wait()
