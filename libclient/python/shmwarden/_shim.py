"""What a resource tracker's calls mean to shmwarden, and which lifetime each object gets.

Finalizers and signal handlers call in during a call, so there is no lock here. They also call in
after module globals have been cleared at exit, so the methods that they reach use only `self`.
"""

from __future__ import annotations

import os
import sys

from . import _hook
from ._library import LIFETIMES, Wire, last_error, lib, quick

_NOT_THE_CREATOR = ("multiprocess", "shmwarden", "loky.", "joblib.", "concurrent.")


class Shim(Wire):
    def __init__(self) -> None:
        self.started: bool | None = None
        self.has_job = False
        self.is_worker = False
        self.has_created = False
        self.is_preloaded = "SHMWARDEN_JOB" in os.environ
        self.traces = os.environ.get("SHMWARDEN_TRACE") == "1"
        self.chosen_lifetime = self._read_lifetime()
        self.job_lifetime = LIFETIMES["job"] << self.LIFETIME_SHIFT
        self.types = {
            "shared_memory": (self.SHM, 0),
            "semaphore": (self.SEM, 0),
            "semlock": (self.SEM, self.COUNTED),
            # joblib registers both before it makes them.
            "file": (self.FILE, self.COUNTED | self.EXPECTED),
            "folder": (self.DIR, self.COUNTED | self.EXPECTED),
        }
        self.ops = {
            "REGISTER": self.REGISTER,
            "UNREGISTER": self.UNREGISTER,
            "MAYBE_UNLINK": self.COUNT_DOWN,
        }
        self.encoding = sys.getfilesystemencoding()
        self.send_bytes = quick.shmwarden_hook_send
        self.open_bytes = quick.shmwarden_hook_open
        self.make_semaphore = quick.shmwarden_hook_semaphore

    def _read_lifetime(self) -> int:
        word = os.environ.get("SHMWARDEN_LIFETIME", "")
        if word and word not in LIFETIMES:
            choices = ", ".join(LIFETIMES)
            _hook.warn_once("lifetime", f"ignoring SHMWARDEN_LIFETIME={word!r}; use {choices}")
        return LIFETIMES.get(word, 0) << self.LIFETIME_SHIFT

    def start(self) -> bool:
        """Whether shmwarden is the tracker here. The first answer stands."""
        if self.started is None:
            if lib.shmwarden_hook_start() == 0:
                self.started = True
            else:
                self.give_up(last_error())
        return bool(self.started)

    def give_up(self, cause: object) -> None:
        self.started = False
        _hook.leave_stock_in_place(cause)

    def claim(self, kind: int) -> int:
        """The options for an object that this process is about to create or register."""
        self.has_created = True
        if self.traces:
            lib.shmwarden_hook_origin(_origin())
        options = self.ENDS_AT_EXEC | self.OR_ATTACH
        if self.chosen_lifetime:
            return options | self.chosen_lifetime
        # A worker may queue the name and exit before its parent attaches.
        if self.is_worker and kind != self.SEM:
            return options | self.job_lifetime
        return options | self.FOLLOWS_FORK

    def report(self, command: str, name: str, rtype: str) -> None:
        """A call that comes from no create or attach that the shim has seen."""
        op = self.ops.get(command)
        if op is not None and rtype in self.types:
            kind, options = self.types[rtype]
            options = options | self.claim(kind) if op == self.REGISTER else 0
            text = f"{name}"
            if "\0" not in text:  # As with the stock tracker, a bad name is no error.
                self.send_bytes(op, kind, text.encode(self.encoding, "surrogateescape"), options)
        elif op is not None and rtype not in ("noop", "dummy"):
            _hook.warn_once(rtype, f"not tracking {name!r}: unknown resource type {rtype!r}")

    def open_job(self) -> int:
        """A new descriptor of the job file, or a negative number."""
        fd: int = lib.shmwarden_hook_job_fd() if self.start() else -1
        self.has_job = self.has_job or fd >= 0
        return fd

    def join(self, fd: int) -> None:
        """A parent has passed on its tracker's descriptor. If that is a stock one, so be it."""
        if lib.shmwarden_hook_join(fd) == 0:
            self.has_job = self.is_worker = True
        elif self.started is None:
            self.started = False

    def share(self, kind: int, name: str | None) -> None:
        """Gives one object to the job, or without a name all that this process owns."""
        self._ensure_job()
        self.send_bytes(self.SHARE, kind, name and name.encode(), 0)

    def before_fork(self, starts_worker: bool) -> None:
        if starts_worker:
            self._ensure_job()
        elif self.has_created and self.started and not self.chosen_lifetime:
            self.share(0, None)

    def after_fork_in_child(self) -> None:
        self.is_worker = self.has_job
        self.has_created = False

    def _ensure_job(self) -> None:
        fd = -1 if self.has_job else self.open_job()
        if fd >= 0:
            os.close(fd)


def _origin() -> bytes:
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_NOT_THE_CREATOR):
        frame = frame.f_back
    return os.fsencode(f"{frame.f_code.co_filename[-200:]}:{frame.f_lineno}")


shim = Shim()
