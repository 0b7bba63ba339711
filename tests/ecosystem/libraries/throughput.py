"""Batches per second under shmwarden against the stock tracker. No figure is asserted."""

import os
import statistics

from tests.support import Case, in_namespaces

from .job import Job
from .leftovers import Leftovers

HEADER = (
    "| Library | Stock, batches/s | shmwarden, batches/s | Ratio of each pair | Load |\n"
    "|---|---|---|---|---|"
)
PAIRS = 7
isolated = in_namespaces(shm_size="1g", timeout=3600)


def _spread(values, digits):
    low, middle, high = (f"{pick(values):.{digits}f}" for pick in (min, statistics.median, max))
    return f"{middle} ({low} to {high})"


class Throughput(Case):
    def measure(self, library):
        rates = {"stock": [], "shmwarden": []}
        for pair in range(PAIRS):
            for tracker in sorted(rates, reverse=bool(pair % 2)):  # Drift favours neither.
                job = Job(self, library, tracker, "measure", self.dir).wait()
                self.assertFalse(job.failed, job.stderr)
                rates[tracker].append(float(job.output))
                self.cli("sweep")
                Leftovers(self.dir).remove()
        stock, ours = rates.values()
        ratios = [after / before for before, after in zip(stock, ours)]
        cells = [_spread(stock, 0), _spread(ours, 0), _spread(ratios, 2)]
        print("|", " | ".join([library, *cells, f"{os.getloadavg()[0]:.1f}"]), "|")

    @isolated
    def test_grain(self):
        self.measure("grain")

    @isolated
    def test_pytorch(self):
        self.measure("pytorch")
