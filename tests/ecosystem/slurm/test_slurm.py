"""docs/recipes/slurm on a real Slurm. The jobs are nobody's, and the epilog is root's."""

import json
import os
import shutil
import signal
import unittest
from pathlib import Path
from typing import NamedTuple

from tests.ecosystem.servers import NOBODY, objects
from tests.ecosystem.slurm.cluster import ClusterCase
from tests.support import SHM, in_namespaces, is_running
from tests.support.node import own_cgroup

# With cgroups Slurm kills the tracker that a job started. By parentage it cannot find it.
STRICTEST = "cgroup" if own_cgroup("freezer") else "linuxproc"


class Job(NamedTuple):
    id: str
    pid: int
    objects: set


@unittest.skipUnless(os.geteuid() == 0, "slurmd needs root to run another user's jobs")
class SlurmTest(ClusterCase):
    def submit(self, name, *options):
        before = objects()
        program = shutil.copy(Path(__file__).with_name("job.py"), self.dir / f"{name}.py")
        os.chmod(program, 0o644)
        script = [self.dir / "recipe/job.sbatch", "/usr/bin/python3", program, name]
        job = self.as_user("sbatch", "--parsable", *options, *script).strip()
        report = self.dir / f"home/{name}.pid"
        self.wait(report.exists, f"job {name} to start")
        made = objects() - before
        self.assertEqual(len(made), 3, made)
        return Job(job, int(report.read_text()), made)

    def check_two_jobs(self, tracking):
        self.start_cluster(tracking)
        first = self.submit("first")
        trackers = self.trackers()
        self.assertTrue(trackers)
        second = self.submit("second")

        self.cancel(first.id)
        self.assertEqual(objects(), second.objects)
        survivors = list(filter(is_running, trackers))
        self.assertEqual(survivors, [] if tracking == "cgroup" else trackers)
        owners = {Path(f"/proc/{pid}").stat().st_uid for pid in self.trackers()}
        self.assertEqual(owners, {NOBODY.pw_uid}, "the second job must still be watched")
        history = json.loads(self.as_user("shmwarden", "history", "--json"))
        self.assertEqual(len(history), len(first.objects), history)

        os.kill(second.pid, signal.SIGUSR1)
        self.wait((SHM / "second-later").exists, "the second job to go on")
        self.cancel(second.id)
        self.assertEqual(objects(), set())
        self.assertEqual(self.node_state(), "idle")

    @in_namespaces()
    def test_scancel_leaves_nothing_and_spares_the_other_job(self):
        print(f"[proctrack/{STRICTEST}]", flush=True)
        self.check_two_jobs(STRICTEST)

    @in_namespaces()
    def test_the_same_where_the_tracker_outlives_its_job(self):
        self.check_two_jobs("linuxproc")

    @in_namespaces()
    def test_the_epilog_reclaims_for_a_dead_tracker(self):
        self.start_cluster(STRICTEST)
        first, second = self.submit("first"), self.submit("second")
        self.kill_trackers()  # Or the tracker might reclaim in the instant before Slurm kills it.
        self.cancel(first.id)
        self.assertEqual(objects(), second.objects)

    @in_namespaces()
    def test_without_the_epilog_that_waits_for_the_next_job(self):
        self.start_cluster(STRICTEST, epilog=False)
        first = self.submit("first")
        self.kill_trackers()
        self.cancel(first.id)
        self.assertEqual(objects(), first.objects)
        second = self.submit("second")
        self.assertEqual(objects(), second.objects)

    @in_namespaces()
    def test_the_job_leaks_with_the_stock_tracker(self):
        self.start_cluster(STRICTEST)
        job = self.submit("stock", "--export=ALL,SHMWARDEN=0")
        self.cancel(job.id)
        self.assertEqual(objects(), job.objects)
        self.assertEqual(self.trackers(), [], "the epilog started a tracker for nothing")

    @in_namespaces()
    def test_a_failed_sweep_does_not_drain_the_node(self):
        self.start_cluster(STRICTEST)
        job = self.submit("first")
        self.kill_trackers()
        os.chmod(self.env["SHMWARDEN_DIR"], 0o777)  # Which shmwarden refuses.
        self.cancel(job.id)
        self.assertEqual(objects(), job.objects)
        self.assertEqual(self.node_state(), "idle")
