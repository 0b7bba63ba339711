"""What should exist, and the verdict on what does."""

import collections
import json
import os
import re

from tests.support import SHM

GLIBC_TEMPORARY = re.compile(r"sem\.[A-Za-z0-9]{6}")
FELL_BACK = "clients left to the stock tracker"
FAILURES = [
    "wrong deletions",
    "leaks",
    "glibc temporaries",
    "clients that crashed first",
    FELL_BACK,
]
EXPLAINED = "leaks kept with a doubt"
FORGOTTEN = "leaks whose records the soak destroyed"
_EXAMPLES = 3


class Ledger:
    def __init__(self, case, places):
        self._case, self._places = case, places
        self.counts = collections.Counter(dict.fromkeys([*FAILURES, EXPLAINED, FORGOTTEN], 0))
        self._must_stay = {}
        self._findings = collections.defaultdict(list)

    def protect(self, path, role):
        self._must_stay[str(path)] = role

    def release(self, path, fault):
        """It had to stay until now, and is a leak if it is there at the end of the batch."""
        role = self._must_stay.pop(str(path), None)
        if role and not os.path.exists(path):
            self.fail("wrong deletions", f"{role}; {fault.name}", path)

    def fail(self, failure, circumstances, example):
        self.counts[failure] += 1
        self._findings[f"{failure} ({circumstances})"].append(str(example))

    def _present(self):
        return {
            f"{place}/{name}"
            for place in self._places
            for name in os.listdir(place)
            if not name.startswith((".", "live-churn"))
        }

    def check_protected(self, fault):
        for path in self._must_stay.keys() - self._present():
            self.release(path, fault)

    def clear_leaks(self, fault):
        """Judges and removes all that need not stay."""
        for path in self._present() - self._must_stay.keys():
            self._judge(path, fault)
            (SHM / path).unlink(missing_ok=True)

    def _judge(self, path, fault):
        failure = (
            "glibc temporaries" if GLIBC_TEMPORARY.fullmatch(path, len(f"{SHM}/")) else "leaks"
        )
        if self._case.stock:
            self.counts[failure] += 1
            return
        why = self._case.cli("why", path, "--json", check=False)
        if why.returncode != 0:
            self.fail(failure, f"why failed; {fault.name}", why.stderr.strip())
            return
        row = json.loads(why.stdout)["resource"]
        state = row["state"] if row else "untracked"
        if fault.harms_state and state == "kept" and row.get("doubt") and row.get("reason"):
            self.counts[EXPLAINED] += 1
            self.counts[f"{EXPLAINED}: {row['doubt']}"] += 1
        elif fault.destroys_records and not row:
            self.counts[FORGOTTEN] += 1
        else:
            doubt = f", {row['doubt']}" if row and row.get("doubt") else ""
            self.fail(failure, f"{state}{doubt}; {fault.name}", path)

    def report(self):
        lines = [f"{count:>9,}  {what}" for what, count in sorted(self.counts.items())]
        for what, examples in sorted(self._findings.items()):
            lines.append(f"{len(examples):>9,}  ! {what}: {', '.join(examples[:_EXAMPLES])}")
        return "\n".join(lines)
