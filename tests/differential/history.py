"""Who made, opened and inherited what, as far as a run under the stock tracker has come.

It predicts nothing. Which processes share a stock tracker, and when one ends, is read from the run.
"""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(eq=False)
class Process:
    """An exec or a daemon() makes a new one."""

    origin: str  # "program", "exec", "raw fork", or a start method.
    parent: Process | None = None
    is_main: bool = False
    has_left: bool = False
    locks: set = field(default_factory=set)

    @property
    def program(self):
        return self if self.origin in ("program", "exec") else self.parent.program

    def is_forked_from(self, other):
        """Whether it descends from that process, by way of a fork."""
        child, has_forked = self, False
        while child is not None and child is not other:
            has_forked |= child.origin in ("fork", "raw fork")
            child = child.parent
        return child is other and has_forked

    def is_exec_of(self, other):
        return self.origin == "exec" and (self.parent is other or self.parent.is_exec_of(other))


@dataclass(eq=False)
class Resource:
    creator: Process
    tracker: int | None
    is_segment: bool
    attachers_trackers: set = field(default_factory=set)
    is_pickled: bool = False
    creator_has_forked: bool = False
    is_kept: bool = False
    # A creator that has left may still be joining its workers, and then has passed nothing on.
    may_be_kept: bool = False
    is_forgotten_by_worker: bool = False
    is_unregistered_across_a_fork: bool = False

    @property
    def is_passed_to_job(self):
        return not self.creator.is_main or self.creator_has_forked


class History:
    def __init__(self):
        self.actors = {}
        self.segments = {}  # By the number of the step that made each.
        self.locks = {}
        self.founders = {}  # The process that started each stock tracker.

    def doer(self, step):
        return self.actors.get(f"{step[0]}'s pool" if step[1] == "apply" else step[0])

    def processes(self):
        return list(self.actors.values())

    def is_held(self, lock):
        return any(lock in actor.locks and not actor.has_left for actor in self.actors.values())

    def note(self, number, record):
        name, action, *arguments = record["step"]
        doer, tracker = self.doer(record["step"]), record.get("tracker")
        if tracker is not None:
            self.founders.setdefault(tracker, doer or self.actors[name])
        if action == "apply":
            action, *arguments = arguments
        if action == "start" and record["outcome"] in ("ok", "died"):
            self._note_start(doer, *arguments)
        if record["outcome"] == "died":
            self.actors[arguments[0] if action == "start" else name].has_left = True
        if record["outcome"] != "ok":
            return
        if action == "run":
            self.actors[name] = Process("program", is_main=True)
        elif action == "pool":
            self.actors[f"{name}'s pool"] = Process(arguments[0], doer)
        elif action == "fork":
            # If its parent has used nothing yet, there is no job for it to be a worker of.
            self._note_fork(doer, arguments[0], is_main=doer.is_main and tracker is None)
        elif action == "leave":
            self._note_leave(name, doer, *arguments)
        elif action == "end":
            for actor in self.actors.values():
                actor.has_left = True
        elif action == "lock":
            self.locks[arguments[0]] = Resource(doer, tracker, is_segment=False)
            doer.locks.add(arguments[0])
        elif action == "create":
            self.segments[number] = Resource(doer, tracker, is_segment=True)
        elif action in ("attach", "unregister") and arguments[0] in record["segments"]:
            segment = self.segments[record["segments"][arguments[0]]]
            (self._note_attach if action == "attach" else self._note_unregister)(
                segment, doer, tracker
            )

    def _note_start(self, parent, child, method, handed, _pace):
        locks = set(parent.locks if method == "fork" else handed)
        self.actors[child] = Process(method, parent, locks=locks)
        if method != "fork":
            for lock in handed:
                self.locks[lock].is_pickled = True

    def _note_fork(self, parent, child, is_main):
        self.actors[child] = Process("raw fork", parent, is_main, locks=set(parent.locks))
        for segment in self.segments.values():
            segment.creator_has_forked |= segment.creator is parent

    def _note_leave(self, name, process, how):
        process.has_left = True
        if pool := self.actors.get(f"{name}'s pool"):
            pool.has_left = True
        if how == "exec":
            self.actors[name] = Process("exec", process, is_main=True)
        elif how == "daemon":
            self._note_fork(process, name, process.is_main)

    @staticmethod
    def _note_attach(segment, _process, tracker):
        segment.attachers_trackers.add(tracker)
        if tracker == segment.tracker:
            segment.is_forgotten_by_worker = False

    @staticmethod
    def _note_unregister(segment, process, tracker):
        segment.attachers_trackers.discard(tracker)
        segment.may_be_kept |= tracker == segment.tracker and segment.creator.has_left
        if process is segment.creator or (tracker == segment.tracker and segment.is_passed_to_job):
            segment.is_kept = segment.may_be_kept = True
        elif tracker == segment.tracker and process is not process.program:
            segment.is_forgotten_by_worker = True
        elif tracker != segment.tracker and process.program is segment.creator.program:
            segment.is_unregistered_across_a_fork = True
