"""Several users and containers contend for three slots, and are killed or stopped at random.

A holder takes the seat of its slot, which is a record lock that its death frees before the slot.
So a seat that is taken already shows an overlap, and one that stays free shows a stall.
"""

import collections
import contextlib
import fcntl
import os
import random
import signal
import struct
import threading
import time
from pathlib import Path

from tests.support import NEW_CONTAINER, needs_root, until
from tests.support.users import ALICE, SYSTEM_PYTHON, UsersCase, as_user

SLOTS = 3
USERS = [0, ALICE, ALICE + 1, ALICE + 2]
SEAT = """
import fcntl, os, random, sys, time
def sit(slot):
    seats = os.open("seats", os.O_RDWR | os.O_APPEND)
    try: fcntl.lockf(seats, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, slot)
    except OSError: open("overlap", "a")
    os.write(seats, b".")
    time.sleep(random.uniform(0.01, 0.06))
    os.close(seats)
"""
# The command's child has the seat, so that the work outlives a kill of the command.
COMMAND = SEAT + "os.wait() if os.fork() else sit(int(os.environ[sys.argv[1]]))"
LIBRARY = {
    "lock": f"with shmwarden.Lock('gpu', {SLOTS}) as held: sit(held.slot)",
    "pick": f"with shmwarden.pick(range({SLOTS}), 'gpu', max=1) as choice: sit(choice)",
}
FLAGS = {
    "lock": (["--slots", SLOTS, "gpu"], "SHMWARDEN_SLOT"),
    "pick": (["--among", "0,1,2", "--max", 1, "--prefix", "gpu", "--env", "GPU"], "GPU"),
}
# A program that knows nothing of shmwarden.
PLAIN = """
while True:
    time.sleep(0.0005)
    try: os.close(os.open(sys.argv[1], os.O_CREAT | os.O_EXCL))
    except FileExistsError: continue
    sit(0); os.unlink(sys.argv[1]); time.sleep(0.2)
"""
OWN_SHM = 'mount -t tmpfs -o mode=1777 tmpfs /dev/shm && hostname pod && exec "$@"'


def tree_of(pid):
    found = [pid]
    for parent in found:
        with contextlib.suppress(OSError):
            found += map(int, Path(f"/proc/{parent}/task/{parent}/children").read_text().split())
    return found


class SeatWatch(threading.Thread):
    def __init__(self, path):
        super().__init__()
        self.seats, self.longest, self.is_done = path.open(), 0, False

    def is_taken(self, slot):
        wanted = struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, slot, 1, 0)
        return (
            struct.unpack_from("h", fcntl.fcntl(self.seats, fcntl.F_GETLK, wanted))[0]
            != fcntl.F_UNLCK
        )

    def run(self):
        taken_at = [time.monotonic()] * SLOTS
        while not self.is_done:
            now = time.monotonic()
            taken_at = [now if self.is_taken(slot) else at for slot, at in enumerate(taken_at)]
            self.longest = max(self.longest, now - min(taken_at))
            time.sleep(0.002)
        self.seats.close()


@needs_root
class Slots(UsersCase):
    def contender(self, uid, is_library, container):
        if is_library:
            loop = f"{SEAT}import shmwarden\nwhile True:\n    {LIBRARY[self.way]}"
            words = [SYSTEM_PYTHON, "-S", "-c", loop]
        else:
            flags, variable = FLAGS[self.way]
            work = [SYSTEM_PYTHON, "-S", "-c", COMMAND, variable]
            loop = ["sh", "-c", 'while :; do "$@"; done 2>/dev/null', "-"]
            words = [*loop, self.installed, self.way, *flags, "--", *work]
        enter = {
            "none": [],
            "shared": NEW_CONTAINER,
            "own": [*NEW_CONTAINER, "--uts", "--ipc", "sh", "-c", OWN_SHM, "-"],
        }[container]
        return self.background(*enter, *as_user(uid), *words, stdin=None, stdout=None), uid

    def random_contender(self):
        container = random.choice(["none", "shared", "own"])
        return self.contender(random.choice(USERS), random.random() < 0.5, container)

    def holders(self):
        names = ["gpu"] if self.way == "lock" else [f"gpu{number}" for number in range(SLOTS)]
        return [one for name in names for one in self.query("lock", "--status", name)["holders"]]

    def stop_a_waiter(self, waiter):
        """It is continued at once if it turns out to be a holder, whose seat may be free."""
        self.signal([waiter.pid], signal.SIGSTOP)
        if waiter.pid not in [one["pid"] for one in self.holders() if one["pid_is_local"]]:
            time.sleep(1.5)
        self.signal([waiter.pid], signal.SIGCONT)

    def harm(self, victim, uid):
        way = random.choice(["all", "all and trackers", "one process"])
        pids = tree_of(victim.pid)
        if way == "one process" and len(pids) > 2:
            self.signal([random.choice(pids[2:])], random.choice([signal.SIGKILL, signal.SIGTERM]))
            time.sleep(0.05)
        self.signal(pids[:2], signal.SIGSTOP)
        pids = tree_of(victim.pid) + (self.trackers_of(uid) if "trackers" in way else [])
        self.signal(pids, signal.SIGSTOP), self.signal(pids, signal.SIGKILL)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(victim.pid, signal.SIGKILL)
        victim.wait()
        return way

    def soak(self, way):
        self.way = way
        self.begin()
        self.dir.chmod(0o1777)
        self.env["PYTHONPATH"] = str(self.installed.parents[1] / "lib/shmwarden/python")
        seats = self.dir / "seats"
        seats.touch(), seats.chmod(0o666)
        # One of these is stopped at times, and the others are enough for one always to wait.
        steady = [self.contender(0, True, "none")[0] for _ in range(SLOTS + 2)]
        first = "gpu.0" if way == "lock" else "gpu0.0"
        self.background(SYSTEM_PYTHON, "-S", "-c", SEAT + PLAIN, first)
        until(lambda: seats.stat().st_size > 20, "the work to begin")
        mortals = [self.random_contender() for _ in range(6)]
        watch, ways, heirs = SeatWatch(seats), collections.Counter(), 0
        watch.start()
        try:
            for kill in range(int(os.environ.get("SOAK_KILLS", 200))):
                time.sleep(random.uniform(0, 0.15))
                ways[self.harm(*mortals.pop(random.randrange(len(mortals))))] += 1
                mortals.append(self.random_contender())
                heirs += any(self.dir.glob(".shmwarden-heir-*"))
                if kill % 50 == 0:
                    self.stop_a_waiter(steady[0])
        finally:
            watch.is_done = True
            watch.join()
            for process in [*steady, *(process for process, _ in mortals)]:
                self.signal(tree_of(process.pid), signal.SIGKILL)
        print(
            f"{way}: {sum(ways.values())} kills {dict(ways)}, {seats.stat().st_size} turns, "
            f"{heirs} looks found an heir, and a slot was free for at most {watch.longest:.2f} s"
        )
        self.assertFalse((self.dir / "overlap").exists(), "a slot had two holders")
        self.assertLess(watch.longest, 1)

    def test_lock(self):
        self.soak("lock")

    def test_pick(self):
        self.soak("pick")
