"""Whatever succeeds under the stock tracker succeeds under shmwarden, or is in the docs' table."""

import sys

from tests.differential.excuses import ATTACH_AFTER_UNREGISTER, ROWS, UNRELATED_ATTACHER
from tests.differential.generate import steps_for
from tests.differential.runner import Runner
from tests.support import ROOT, Case

SEEDS = range(33)


class Differential(Case):
    def test_random_programs_differ_only_as_documented(self):
        runner = Runner(self, sys.executable)
        results = [(seed, *runner.check(steps_for(seed))) for seed in SEEDS]
        if failures := [result for result in results if result[1].failure]:
            others = [runner.summary(*failure) for failure in failures[1:]]
            self.fail("\n".join([runner.replay(*failures[0]), *others]))

    def assert_differs_by(self, row, program):
        steps = [step.split() for step in program.split(",")]
        verdict, _ = Runner(self, sys.executable).check(steps)
        self.assertEqual((verdict.failure, verdict.rows), (None, {row}))

    def test_an_attach_does_not_undo_a_jobs_unregister(self):
        self.assert_differs_by(
            ATTACH_AFTER_UNREGISTER,
            "main run, main pool spawn, main apply create s0, "
            "main attach s0, main unregister s0, main attach s0",
        )

    def test_a_creator_can_keep_what_an_attachers_stock_tracker_would_have_removed(self):
        self.assert_differs_by(
            UNRELATED_ATTACHER,
            "maker run, maker create s0, reader run, reader attach s0, "
            "reader leave return, maker unregister s0",
        )

    def test_each_excuse_is_a_row_of_the_table(self):
        page = (ROOT / "docs/python.md").read_text()
        table = page.partition("## Differences from the stock tracker")[2].partition("\n## ")[0]
        cells = [line.split("|")[1].strip() for line in table.splitlines() if line.startswith("|")]
        self.assertEqual([row for row in ROWS if row not in cells], [])
