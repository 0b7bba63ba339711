"""Programs under each tracker, and samples taken from them in turn."""

import random
import re
import statistics
from pathlib import Path
from typing import NamedTuple

import loky

from tests.support import Case

# loky's tracker stands in under the same calls, with its nearest resource types.
USE = {
    "none": "resource_tracker.register = resource_tracker.unregister = lambda name, rtype: None",
    "stock": "",
    "loky": """
from loky.backend import resource_tracker as theirs
def through(call):
    return lambda name, rtype: call(*(
        (name, "semlock") if rtype == "semaphore" else ("/dev/shm" + name, "file")))
resource_tracker.register = through(theirs.register)
resource_tracker.unregister = through(theirs.unregister)
""",
    "shmwarden": "",
}
TRACKERS = ["stock", "loky", "shmwarden"]


class Row(NamedTuple):
    """Samples by tracker, one of each from every round. The ratio is shmwarden's to `against`."""

    title: str
    unit: str
    samples: dict
    against: str = "stock"

    def ratios(self):
        """The lower quartile, the median and the upper quartile."""
        pairs = zip(self.samples["shmwarden"], self.samples[self.against])
        return statistics.quantiles([ours / theirs for ours, theirs in pairs], method="inclusive")


def interleave(rounds, keys, sample):
    samples = {key: [] for key in keys}
    for _ in range(rounds):
        for key in random.sample(keys, len(keys)):
            samples[key].append(sample(key))
    return samples


def tasks_of(pids):
    return [task for pid in pids for task in Path(f"/proc/{pid}/task").iterdir()]


def cpu_seconds(pids):
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks_of(pids)) / 1e9


def is_busy(pids):
    return any("\nState:\tR" in (task / "status").read_text() for task in tasks_of(pids))


def memory_bytes(pids, field):
    texts = [Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids]
    return sum(int(re.search(rf"\n{field}: +(\d+)", text)[1]) for text in texts) * 1024


class Rig(Case):
    def __init__(self, python):
        super().__init__()
        self.python = python

    def __enter__(self):
        self.setUp()
        self.env["SHMWARDEN_DIR"] = f"/dev/shm/.shmwarden-{self.tag}"
        self.env["PYTHONPATH"] = str(Path(loky.__file__).parents[1])
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)
        return self

    def __exit__(self, *_):
        self.doCleanups()

    def under(self, tracker):
        run = () if tracker == "shmwarden" else None
        return self.program(run=run, python=self.python).do(USE[tracker])

    def tracker_pids(self, tracker, program):
        if tracker == "shmwarden":
            return self.trackers()
        return Path(f"/proc/{program.pid}/task/{program.pid}/children").read_text().split()
