"""Random SIGKILLs of busy clients and their trackers, beside live bystanders.

scripts/soak runs this on a /dev/shm of its own, where all that nobody needs is a leak.
"""

import collections
import contextlib
import itertools
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

from tests.support import SHM, SHMWARDEN, Case, is_running, until

from . import faults
from .faults import BATCH
from .ledger import FAILURES, FELL_BACK, Ledger
from .programs import BYSTANDER, BYSTANDERS, VICTIMS
from .users import Daemon, Peer

KILLS = int(os.environ.get("SOAK_KILLS", 10_000))
# Every batch has these victims beside its plain ones, so that even a short soak meets each often.
SPECIAL_VICTIMS = ["native"] * 4 + ["forks a daemon"] * 2 + ["unregisters"] * 2
# An unregistered segment is watched until there are this many later ones, which takes 10,000 kills.
MOST_UNREGISTERED = 400

Victim = collections.namedtuple("Victim", "pid wait stock_tracker")


class Kills(Case):
    def test_shmwarden(self):
        self.soak_shmwarden(faults.schedule, successors=0.2)

    def test_storm(self):
        self.soak_shmwarden(faults.storm, successors=0.8)

    def soak_shmwarden(self, schedule, successors):
        self.prepare(run=(), successors=successors)
        # A small one is quick to fill.
        self.command("mount", "--options-mode=ignore", "-o", "remount,size=64m", SHM)
        self.native_victim = self.dir / "native_victim"
        self.command("cc", "-o", self.native_victim, Path(__file__).with_name("native_victim.c"))
        self.soak(SPECIAL_VICTIMS, schedule(self, self.counts))
        self.assertEqual({what: self.counts[what] for what in FAILURES if self.counts[what]}, {})

    def test_stock(self):
        self.prepare(run=None, successors=0.2)
        self.soak([], itertools.repeat(faults.Calm(self, self.counts)))
        self.assertGreater(self.counts["leaks"], 0, "the load shows nothing")

    def prepare(self, run, successors):
        """`successors` is the share of victims that lose a name to a stranger."""
        # An empty /dev/shm could still be the machine's, which must be neither shrunk nor filled.
        is_own = b"tmpfs /dev/shm" in Path("/proc/1/cmdline").read_bytes()
        self.assertTrue(is_own and not os.listdir(SHM), "run this through scripts/soak")
        self.env["SHMWARDEN_DIR"] = "/dev/shm/.shmwarden-soak"
        self.stock = run is None
        self.share_of_successors = successors
        self.locks = self.dir / "locks"
        self.locks.mkdir()
        self.ledger = Ledger(self, [SHM, self.locks])
        self.counts = self.ledger.counts
        self.serial = itertools.count()
        self.users, self.unregistered = [], collections.deque()
        self.fault = faults.Calm(self, self.counts)
        self.addCleanup(self.let_all_go)
        self.parent = self.program(VICTIMS, run=run)
        self.bystanders = {name: self.program(BYSTANDER, run=run) for name in BYSTANDERS}
        for bystander in self.bystanders.values():
            bystander.do("churner.start()")
        (SHM / "stranger").touch()
        self.ledger.protect(SHM / "stranger", "a stranger's")

    def soak(self, special_victims, schedule):
        started = time.monotonic()
        try:
            for self.fault in itertools.islice(schedule, KILLS // BATCH):
                self.batch(special_victims + ["plain"] * (BATCH - len(special_victims)))
            for name, bystander in self.bystanders.items():
                self.assertTrue(bystander.eval("churner.is_alive()"), bystander.stderr)
                for _ in range(bystander.eval("len(lost)")):
                    self.ledger.fail("wrong deletions", "a bystander's short-lived one", name)
        finally:
            tracker = "stock" if self.stock else "shmwarden"
            took = time.monotonic() - started
            print(f"{tracker}, Python {sys.version.split()[0]}, {took:.0f} s:")
            print(self.ledger.report(), flush=True)

    def batch(self, kinds):
        for name, bystander in self.bystanders.items():
            bystander.do(f"os.path.exists('{SHM / name}') or make({name!r})")
            self.ledger.protect(SHM / name, "a bystander's")
        self.successors, self.stock_trackers = [], []
        random.shuffle(kinds)
        dying = None
        with contextlib.closing(self.fault):
            for number, kind in enumerate(kinds):
                with self.fault.around_kill(number):
                    victim = self.start_native() if kind == "native" else self.start(kind, number)
                    self.kill(victim)
                # A death takes milliseconds, which pass while the next victim starts.
                if dying:
                    self.reap(dying)
                dying = victim
                self.counts[f"victims: {kind}"] += 1
                # Most hold on until the batch ends, when a sweep has surely judged their objects.
                if self.users and random.random() < 0.05:
                    self.let_go(self.users.pop(random.randrange(len(self.users))))
        self.reap(dying)
        self.counts[f"batches: {self.fault.name}"] += 1
        self.take_stock()

    def start(self, kind, number):
        reused, name, extras = f"reused-{number}", f"special-{next(self.serial)}", {}
        if kind == "unregisters":
            extras = {"unregistered": name}
        if kind == "forks a daemon":
            extras = {"for_daemon": name, "closes": random.random() < 0.5}
        pid, *reported = self.parent.eval(f"victim({reused!r}, **{extras})")
        if not reported:
            self.fail(f"a victim died as it started: {self.parent.stderr}")
        stock_tracker, daemon = reported
        self.stock_trackers.append(stock_tracker)
        if stock_tracker and not self.stock:
            self.ledger.fail(FELL_BACK, self.fault.name, self.parent.stderr.splitlines()[-1:])
        if kind == "unregisters":
            self.ledger.protect(SHM / name, "unregistered")
            self.unregistered.append(SHM / name)
        if daemon:
            self.add_user(Daemon(SHM / name, daemon, extras["closes"]))
        if random.random() < self.share_of_successors:
            (SHM / "successor").touch()
            (SHM / "successor").rename(SHM / reused)
            self.ledger.protect(SHM / reused, "a successor")
            self.successors.append(SHM / reused)

        def wait():
            return os.waitstatus_to_exitcode(self.parent.eval(f"os.waitpid({pid}, 0)[1]"))

        return Victim(pid, wait, stock_tracker)

    def start_native(self):
        name = f"native-{next(self.serial)}"
        lock = random.choice([SHM, self.locks]) / f"{name}.lock"
        launcher = [SHMWARDEN, "run", "--native", "--files", f"{self.locks}/*.lock", "--"]
        process = subprocess.Popen(
            [*launcher, self.native_victim, f"/{name}", lock],
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        with process.stdout:
            self.assertTrue(process.stdout.readline(), "a native victim died as it started")
        for path, ways in (SHM / name, ["open", "mapped"]), (lock, ["flock", "fcntl"]):
            try:
                self.add_user(Peer(path, random.choice(ways)))
            except FileNotFoundError:
                self.ledger.fail("wrong deletions", f"a live run's; {self.fault.name}", path)
        return Victim(process.pid, process.wait, None)

    def kill(self, victim):
        ways = ["client"] * 6 + ["group"] * 2
        way = random.choice(ways + ["tracker first", "all at once"] * self.fault.kills_trackers)
        trackers = []
        if way not in ways:
            trackers = [victim.stock_tracker] if self.stock else self.trackers()
        time.sleep(random.uniform(0, 0.003))
        if way == "tracker first":
            self.signal(sorted(trackers, key=parent_of)[-1:], signal.SIGKILL)
            time.sleep(random.uniform(0, 0.003))
        if way == "all at once":
            self.signal([victim.pid, *trackers], signal.SIGSTOP)
            self.signal(trackers, signal.SIGKILL)
        (os.killpg if way == "group" else os.kill)(victim.pid, signal.SIGKILL)
        self.counts[f"killed: {way}"] += 1

    def reap(self, victim):
        if (status := victim.wait()) != -signal.SIGKILL:
            last_words = self.parent.stderr.splitlines()[-1:]
            self.ledger.fail(
                "clients that crashed first", f"status {status}; {self.fault.name}", last_words
            )

    def add_user(self, user):
        self.users.append(user)
        self.ledger.protect(user.path, user.role)
        self.counts[user.role] += 1

    def let_go(self, user):
        self.ledger.release(user.path, self.fault)
        user.let_go()

    def let_all_go(self):
        while self.users:
            self.let_go(self.users.pop())

    def take_stock(self):
        if self.stock:
            until(lambda: not any(map(is_running, self.stock_trackers)), "the stock trackers")
        else:
            self.cli("sweep")
            self.let_all_go()
            self.cli("sweep")
        self.ledger.check_protected(self.fault)
        self.ledger.clear_leaks(self.fault)
        surplus = len(self.unregistered) - MOST_UNREGISTERED
        for path in self.successors + [self.unregistered.popleft() for _ in range(surplus)]:
            self.ledger.release(path, self.fault)
            path.unlink(missing_ok=True)


def parent_of(pid):
    """A tracker's parent is its supervisor, and a supervisor's is pid 1."""
    try:
        return int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[1])
    except OSError:
        return 0
