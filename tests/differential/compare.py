"""Finds the first difference between two runs of a program that no row excuses."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from . import excuses
from .history import History


@dataclass
class Run:
    records: list  # One for each step, and one for the end.
    stderr: str


@dataclass
class Verdict:
    rows: set = field(default_factory=set)
    failure: str | None = None
    # Where it failed, or else where an outcome differed, after which the runs are not comparable.
    step: int | None = None


class _DifferenceError(Exception):
    pass


def compare(stock, ours):
    comparison = _Comparison()
    verdict = Verdict(comparison.rows)
    try:
        for number, records in enumerate(zip(stock.records, ours.records)):
            verdict.step = number
            if not comparison.check_step(number, *records):
                return verdict
        comparison.check_leftovers()
        if extra := _messages(ours.stderr) - _messages(stock.stderr):
            raise _DifferenceError(f"only shmwarden writes to stderr: {min(extra)}")
        verdict.step = None
    except _DifferenceError as difference:
        verdict.failure = str(difference)
    return verdict


def _messages(stderr):
    """Without the frames of tracebacks, and without the names and numbers of one run."""
    lines = (line for line in stderr.splitlines() if line and not line.startswith(" "))
    return {re.sub(r"diff[0-9a-f]{10}[-\w]*|\d+", "#", line) for line in lines}


class _Comparison:
    def __init__(self):
        self.history, self.rows = History(), set()
        self.stock = self.ours = {"segments": {}, "locks": [], "trackers": []}
        # For each resource that only one run still has: the row that says why, or None.
        self.gone_early, self.staying = {}, {}

    def excuse(self, row, difference):
        if row is None:
            raise _DifferenceError(difference)
        self.rows.add(row)

    def check_step(self, number, stock, ours):
        """Whether the step had the same outcome in both runs."""
        if ours["trackers"]:
            raise _DifferenceError("a stock tracker runs under shmwarden")
        if stock["outcome"] != ours["outcome"]:
            self.check_outcomes(stock["step"], stock["outcome"], ours["outcome"])
            return False
        # An unregister also counts for a segment that only the stock run has lost.
        self.history.note(number, {**stock, "segments": {**ours["segments"], **stock["segments"]}})
        self.check_objects(stock, ours)
        self.stock, self.ours = stock, ours
        return True

    def check_outcomes(self, step, stock, ours):
        action, *arguments = step[2:] if step[1] == "apply" else step[1:]
        if stock == "ok":
            row = self.row_for_failure(step[0], action, arguments, ours)
            self.excuse(row, f"{action} succeeds under stock, and under shmwarden: {ours}")
        elif (action, ours) == ("create", "ok") and arguments[0] in self.ours["segments"]:
            segment = self.segment(self.ours, arguments[0])
            row = excuses.for_replacing(segment, self.history.doer(step))
            self.excuse(row, f"create replaces a segment that stock still has: {arguments[0]}")

    def segment(self, record, name):
        return self.history.segments.get(record["segments"].get(name))

    def row_for_failure(self, actor, action, arguments, outcome):
        if (action, outcome) == ("create", "FileExistsError"):
            return self.staying.get(self.segment(self.ours, arguments[0]))
        if action in ("attach", "unlink") and outcome == "FileNotFoundError":
            return self.gone_early.get(self.segment(self.stock, arguments[0]))
        if action in ("start", "go") and outcome == "died":
            handed = arguments[2] if action == "start" else self.history.actors[actor].locks
            rows = (self.gone_early.get(self.history.locks[lock]) for lock in sorted(handed))
            return next(filter(None, rows), None)
        return None

    def check_objects(self, stock, ours):
        history, step = self.history, stock["step"]
        killed = history.doer(step) if step[1:] == ["leave", "SIGKILL"] else None
        missing = {
            name: history.segments[number]
            for name, number in stock["segments"].items()
            if ours["segments"].get(name) != number
        }
        # Nobody can miss a semaphore whose name no live process has.
        for name in stock["locks"]:
            if name not in ours["locks"] and history.is_held(name):
                missing[name] = history.locks[name]
        for name, resource in missing.items():
            if resource not in self.gone_early:
                row = self.gone_early[resource] = excuses.for_going_early(resource, killed)
                kind = "segment" if resource.is_segment else "semaphore"
                self.excuse(row, f"a {kind} goes earlier than under stock: {name}")
        ended = {
            tracker: history.founders[tracker]
            for tracker in self.stock["trackers"]
            if tracker not in stock["trackers"] and tracker in history.founders
        }
        for name, number in ours["segments"].items():
            segment = history.segments[number]
            if name not in stock["segments"] and segment not in self.staying:
                self.staying[segment] = excuses.for_staying(segment, ended, history.processes())

    def check_leftovers(self):
        for name in sorted(self.ours["segments"].keys() - self.stock["segments"].keys()):
            segment = self.segment(self.ours, name)
            row = excuses.for_staying_for_good(segment, self.staying[segment])
            self.excuse(row, f"only shmwarden leaves a segment: {name}")
        if self.ours["semaphores"] > self.stock["semaphores"]:
            raise _DifferenceError("only shmwarden leaves a semaphore")
