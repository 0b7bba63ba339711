"""Random SIGKILLs of busy clients and their trackers, beside live bystanders.

scripts/soak runs this on a /dev/shm of its own, where all that is not a bystander's is a leak.
"""

import collections
import os
import random
import re
import signal
import sys
import time
from pathlib import Path

from tests.support import SHM, Case, is_running, until

KILLS = int(os.environ.get("SOAK_KILLS", 10_000))
BATCH = 50
BYSTANDERS = [f"live-{number}" for number in range(4)]
GLIBC_TEMPORARY = re.compile(r"sem\.[A-Za-z0-9]{6}")

# Each victim is a fork of this program, which itself creates nothing and so has no tracker.
VICTIMS = f"""
    import contextlib, multiprocessing.synchronize, random
    spawn = mp.get_context("spawn")

    def work(reused, report):
        make(reused)
        os.write(report, b"%d" % (resource_tracker._resource_tracker._pid or 0))
        held = []
        while True:
            act = random.randrange(6)
            if act == 0: held.append(spawn.Lock())
            if act == 1: spawn.Lock()
            if act == 2: make()
            if act == 3: consume(make())
            with contextlib.suppress(FileNotFoundError, FileExistsError):
                if act == 4: SharedMemory(random.choice({BYSTANDERS})).close()
                if act == 5: make("stranger")

    def victim(reused):
        ready, report = os.pipe()
        pid = os.fork()
        if pid == 0:
            os.setsid()
            try: work(reused, report)
            finally: os._exit(1)
        os.close(report)
        with open(ready, "rb", 0) as pipe:
            return pid, int(pipe.read(20))
"""
CHURN = """
    import threading
    lost = []
    def churn():
        while True:
            segment = SharedMemory(f"live-churn-{os.getpid()}", True, 9)
            time.sleep(0.01)
            try: segment.unlink()
            except FileNotFoundError: lost.append(1)
"""


class Kills(Case):
    def test_shmwarden(self):
        counts = self.soak(run=())
        self.assertEqual(counts["leaks"] + counts["glibc temporaries"], 0)
        self.assertEqual(counts["wrong deletions"] + counts["clients that crashed first"], 0)

    def test_stock(self):
        self.assertGreater(self.soak(run=None)["leaks"], 0, "the load shows nothing")

    def soak(self, run):
        self.assertEqual(os.listdir(SHM), [], "run this through scripts/soak")
        self.env["SHMWARDEN_DIR"] = "/dev/shm/.shmwarden-soak"
        self.stock = run is None
        self.counts = collections.Counter(
            {"leaks": 0, "glibc temporaries": 0, "wrong deletions": 0}
        )
        self.parent = self.program(VICTIMS, run=run)
        bystanders = {name: self.program(CHURN, run=run) for name in BYSTANDERS}
        for bystander in bystanders.values():
            bystander.do("threading.Thread(target=churn, daemon=True).start()")
        (SHM / "stranger").touch()

        started = time.monotonic()
        for _ in range(KILLS // BATCH):
            for name, bystander in bystanders.items():
                bystander.do(f"os.path.exists('{SHM / name}') or make({name!r})")
            self.must_stay, self.stock_trackers = {"stranger", *BYSTANDERS}, []
            for number in range(BATCH):
                self.kill_one(f"reused-{number}")
            self.take_stock()
        self.counts["wrong deletions"] += sum(one.eval("len(lost)") for one in bystanders.values())
        tracker = "stock" if self.stock else "shmwarden"
        took = time.monotonic() - started
        print(f"{tracker}, Python {sys.version.split()[0]}, {took:.0f} s: {dict(self.counts)}")
        return self.counts

    def kill_one(self, reused):
        pid, stock_tracker = self.parent.eval(f"victim({reused!r})")
        self.stock_trackers.append(stock_tracker)
        if random.random() < 0.2:
            (SHM / "successor").touch()
            (SHM / "successor").rename(SHM / reused)
            self.must_stay.add(reused)
        way = random.choices(["client", "group", "tracker first", "all at once"], [6, 2, 1, 1])[0]
        trackers = [stock_tracker] if self.stock else self.trackers()
        time.sleep(random.uniform(0, 0.003))
        if way == "tracker first":
            self.signal(sorted(trackers, key=parent_of)[-1:], signal.SIGKILL)
            time.sleep(random.uniform(0, 0.003))
        if way == "all at once":
            self.signal([pid, *trackers], signal.SIGSTOP)
            self.signal(trackers, signal.SIGKILL)
        (os.killpg if way == "group" else os.kill)(pid, signal.SIGKILL)
        ending = self.parent.eval(f"os.waitpid({pid}, 0)[1]")
        self.counts["clients that crashed first"] += ending != signal.SIGKILL
        self.counts[f"killed: {way}"] += 1

    def take_stock(self):
        if self.stock:
            until(lambda: not any(map(is_running, self.stock_trackers)), "the stock trackers")
        else:
            self.cli("sweep")
        present = {name for name in os.listdir(SHM) if not name.startswith((".", "live-churn"))}
        self.counts["wrong deletions"] += len(self.must_stay - present)
        for name in present - self.must_stay:
            self.counts["glibc temporaries" if GLIBC_TEMPORARY.fullmatch(name) else "leaks"] += 1
        for name in present - {"stranger", *BYSTANDERS}:
            (SHM / name).unlink(missing_ok=True)


def parent_of(pid):
    """A tracker's parent is its supervisor, and a supervisor's is pid 1."""
    try:
        return int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[1])
    except OSError:
        return 0
