"""Turns a seed into the steps of a program. `template.py` has the meaning of each action."""

import random
from dataclasses import dataclass, field

METHODS = ["fork", "spawn", "forkserver"]
EXITS = ["return", "sys.exit", "raise", "os._exit", "libc exit", "daemon", "exec", "SIGKILL"]
EXIT_WEIGHTS = [1, 1, 1, 2, 1, 1, 2, 3]
MOST_PROCESSES = 4


def steps_for(seed):
    writer = _Writer(random.Random(seed))
    writer.begin(seed)
    for _ in range(writer.chance.randint(3, 9)):
        writer.add_any()
    writer.finish()
    return writer.steps


@dataclass
class _Actor:
    """What it is likely to have. A step that turns out to fail is as good a test as any."""

    name: str
    is_starting: bool = False
    segments: list = field(default_factory=list)
    locks: list = field(default_factory=list)
    helpers: list = field(default_factory=list)


class _Writer:
    def __init__(self, chance):
        self.chance, self.steps, self.actors = chance, [], []
        self.processes = self.locks = 0
        self.names = []
        # The stock tracker removes by name, and so takes a successor for the object that it knew.
        # A third create or an unregister would show that, so a name gets one or the other of a
        # second create and unregisters.
        self.created_twice, self.unregistered = set(), set()

    def add(self, actor, *step):
        self.steps.append([actor.name, *step])

    def new_actor(self, word, **state):
        self.processes += 1
        self.actors.append(_Actor(f"{word}{self.processes}", **state))
        return self.actors[-1]

    def begin(self, seed):
        """Most programs open with a hand-off that chance alone would seldom reach.

        The seeds take the openings in turn, so that a short run has them all.
        """
        openings = [
            lambda main: None,
            self.add_helper,
            self.open_with_a_slow_worker,
            self.open_with_an_inherited_lock,
            self.open_with_a_fork_of_an_attacher,
            self.open_with_a_create_after_a_fork,
            self.open_with_an_early_fork,
            self.open_with_a_last_worker,
            self.open_with_an_attacher,
            self.open_with_a_worker_that_unregisters,
            self.open_with_an_exec,
        ]
        openings[seed % len(openings)](self.run())

    def open_with_a_slow_worker(self, main):
        parent = self.start(main) if self.chance.random() < 0.3 else main
        self.lock(parent)
        self.start(parent, self.chance.choice(METHODS[1:]), "slow")
        self.leave(parent)

    def open_with_an_inherited_lock(self, main):
        parent = self.start(main) if self.chance.random() < 0.5 else main
        self.lock(parent)
        child = self.start(parent, "fork")
        self.leave(parent)
        self.start(child, "spawn")

    def open_with_a_fork_of_an_attacher(self, main):
        self.create(self.run())
        self.attach(main)
        child = self.fork(main)
        self.create(child)
        self.leave(child)

    def open_with_a_create_after_a_fork(self, main):
        self.chance.choice([self.create, self.lock])(main)
        self.fork(main)
        self.create(main)
        self.leave(main)

    def open_with_an_early_fork(self, main):
        child = self.fork(main) if self.chance.random() < 0.5 else self.start(main, "fork")
        self.create(child)
        self.leave(child)
        self.create_again(main)

    def open_with_a_last_worker(self, main):
        worker = self.start(main)
        self.create(worker)
        self.leave(main, self.chance.choice(["os._exit", "SIGKILL"]))
        self.leave(worker, self.chance.choice(["exec", None]))

    def open_with_an_attacher(self, main):
        self.create(main)
        attacher = self.chance.choice([self.run, self.run, self.fork, self.start])(main)
        self.attach(attacher)
        self.leave(attacher)
        self.create_again(main)

    def open_with_a_worker_that_unregisters(self, main):
        self.create(main)
        worker = self.start(main)
        self.attach(worker)
        self.unregister(worker)

    def open_with_an_exec(self, main):
        self.create(main)
        self.start(main)
        self.leave(main, "exec")
        self.create_again(main)

    def add_any(self):
        if not self.actors:
            return
        actor = self.chance.choice(self.actors)
        if actor.is_starting:
            return self.go(actor)
        weights = {
            self.create: 5,
            self.attach: 4,
            self.create_again: 2,
            self.lock: 2,
            self.leave: 3,
        }
        if actor.segments:
            weights.update({self.unlink: 2, self.unregister: 2})
        if actor.locks:
            weights[self.use] = 1
        if actor.helpers:
            weights.update({self.call_helper: 8, self.stop: 2})
        if self.processes < MOST_PROCESSES:
            weights.update({self.start: 3, self.fork: 3, self.run: 1, self.add_helper: 2})
        self.chance.choices(list(weights), list(weights.values()))[0](actor)

    def finish(self):
        """The conductor kills whoever is left."""
        for _ in range(len(self.actors) + 1):
            if self.actors:
                actor = self.chance.choice(self.actors)
                self.go(actor) if actor.is_starting else self.leave(actor)

    def run(self, _=None):
        program = self.new_actor("program")
        self.add(program, "run")
        return program

    def start(self, actor, method=None, pace=None):
        method = method or self.chance.choice(METHODS)
        if pace is None:
            is_slow = method != "fork" and actor.locks and self.chance.random() < 0.3
            pace = "slow" if is_slow else "quick"
        child = self.new_actor("worker", is_starting=pace == "slow", locks=actor.locks[:])
        self.add(actor, "start", child.name, method, actor.locks[:], pace)
        return child

    def go(self, actor):
        actor.is_starting = False
        self.add(actor, "go")

    def fork(self, actor):
        child = self.new_actor("fork", segments=actor.segments[:], locks=actor.locks[:])
        self.add(actor, "fork", child.name)
        return child

    def leave(self, actor, how=None):
        how = how or self.chance.choices(EXITS, EXIT_WEIGHTS)[0]
        if how == "daemon" and "pool" in actor.helpers:
            how = "libc exit"  # Python does not survive the unannounced loss of its threads.
        self.add(actor, "leave", how)
        actor.helpers = []
        if how == "exec":
            actor.segments, actor.locks = [], []
        elif how != "daemon":
            self.actors.remove(actor)

    def new_name(self):
        self.names.append(f"s{len(self.names)}")
        return self.names[-1]

    def create(self, actor):
        actor.segments.append(self.new_name())
        self.add(actor, "create", self.names[-1])

    def create_again(self, actor):
        taken = self.created_twice | self.unregistered
        if names := [name for name in self.names if name not in taken]:
            actor.segments.append(name := self.chance.choice(names))
            self.created_twice.add(name)
            self.add(actor, "create", name)

    def attach(self, actor):
        if self.names:
            actor.segments.append(name := self.chance.choice(self.names))
            self.add(actor, "attach", name)

    def unlink(self, actor):
        self.add(actor, "unlink", actor.segments.pop(self.chance.randrange(len(actor.segments))))

    def unregister(self, actor):
        if names := [name for name in actor.segments if name not in self.created_twice]:
            self.unregistered.add(name := self.chance.choice(names))
            self.add(actor, "unregister", name)

    def lock(self, actor):
        actor.locks.append(f"lock{self.locks}")
        self.locks += 1
        # A lock of the fork context has no name, so no tracker hears of it.
        kind, method = self.chance.choice(["Lock", "Queue"]), self.chance.choice(METHODS[1:])
        self.add(actor, "lock", actor.locks[-1], kind, method)

    def use(self, actor):
        self.add(actor, "use", self.chance.choice(actor.locks))

    def add_helper(self, actor):
        helper = self.chance.choice(["pool", "pool", "manager"])
        if helper not in actor.helpers:
            self.processes += 1
            actor.helpers.append(helper)
            self.add(actor, helper, self.chance.choice(METHODS))
            self.call_helper(actor)

    def call_helper(self, actor):
        if self.chance.choice(actor.helpers) == "manager":
            self.add(actor, "ask")
        elif self.names and self.chance.random() < 0.4:
            self.add(actor, "apply", "attach", self.chance.choice(self.names))
        else:
            self.add(actor, "apply", "create", self.new_name())

    def stop(self, actor):
        helper = actor.helpers.pop()
        how = self.chance.choice(["close", "terminate"]) if helper == "pool" else "shutdown"
        self.add(actor, "stop", helper, how)
