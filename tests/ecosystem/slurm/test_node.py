"""The node's recipe on a real Slurm. No job knows of shmwarden, and there is no epilog."""

import re
import shlex
import shutil
import unittest
from pathlib import Path

from tests.ecosystem.servers import AS_NOBODY, RECIPES, objects
from tests.ecosystem.slurm.cluster import ClusterCase
from tests.support import SHM, in_namespaces
from tests.support.node import needs_fanotify, own_cgroup

COMMAND = shlex.split(
    re.findall(r"(?m)^ExecStart=(.+)", (RECIPES / "slurm/node.conf").read_text())[0]
)
STATIC = """
#include <fcntl.h>
#include <unistd.h>
int main(int argc, char** argv) { return ftruncate(creat(argv[1], 0600), 1 << 20) + pause(); }
"""
# The first step stages data and ends. The next two run until the job is cancelled.
SCRIPT = """#!/bin/sh
srun python3 -c "import os, time
os.mkdir('/dev/shm/$1-data'); open('/dev/shm/$1-data/a', 'w'); time.sleep(1)"
srun --overlap ../renderer /dev/shm/$1-static &
srun --overlap python3 ../job.py $1
"""


@needs_fanotify
@unittest.skipUnless(
    own_cgroup("freezer"), "this Slurm needs the version 1 freezer for its cgroups"
)
class NodeTest(ClusterCase):
    def start_all(self, contain=True):
        self.start_cluster("cgroup", epilog=False, contain=contain)
        del self.env["SHMWARDEN_DIR"]
        self.command("cc", "-static", "-xc", "-", "-o", self.dir / "renderer", input=STATIC)
        shutil.copy(Path(__file__).with_name("job.py"), self.dir)
        (self.dir / "job.sh").write_text(SCRIPT)
        self.command("chmod", "a+rx", "renderer", "job.py", "job.sh")
        self.server("node.log", *COMMAND)
        self.wait(lambda: "node: started" in (self.dir / "node.log").read_text(), "the node")

    def submit(self, name):
        before = objects()
        job = self.as_user("sbatch", "--parsable", self.dir / "job.sh", name).strip()
        self.wait((self.dir / f"home/{name}.pid").exists, f"job {name} to start")
        self.wait((SHM / f"{name}-static").exists, "the static program")
        made = objects() - before
        self.assertEqual(len(made), 5, made)
        return job, made

    @in_namespaces()
    def test_a_cancelled_jobs_files_go_while_a_second_jobs_and_a_services_stay(self):
        self.start_all()
        self.command(*AS_NOBODY, "sh", "-c", "echo state >/dev/shm/service; sleep 0.2")
        (first, _), (second, seconds) = self.submit("first"), self.submit("second")
        said = self.as_user("shmwarden", "why", "first-static")
        self.assertRegex(said, rf"(?s)renderer.*Slurm job {first}, rank 0.*job_{first} is empty")
        self.assertRegex(
            self.command("shmwarden", "du", "--by", "job").stdout, f"Slurm {second} +nobody +5 "
        )

        self.cancel(first)
        self.wait(lambda: objects() <= seconds | {"service"}, "the first job's files to go")
        self.assertEqual(objects(), seconds | {"service"})
        self.assertEqual(self.as_user("shmwarden", "history").count("cgroup-ended"), 5)
        self.cancel(second)
        self.wait(lambda: objects() == {"service"}, "the second job's files to go")
        self.assertEqual(self.node_state(), "idle")

    def stage_and_pause(self):
        """Returns an allocation whose first step has made a file and ended."""
        granted = self.command(*AS_NOBODY, "salloc", "--no-shell", cwd=self.dir / "home").stderr
        job = re.search(r"Granted job allocation (\d+)", granted)[1]
        self.as_user("srun", f"--jobid={job}", "sh", "-c", "echo data >/dev/shm/staged; sleep 0.5")
        # The node has had its chance once it has dealt with a later job.
        self.cancel(self.submit("later")[0])
        self.wait(lambda: objects() <= {"staged"}, "the later job's files to go")
        self.assertEqual(self.as_user("srun", f"--jobid={job}", "cat", "/dev/shm/staged"), "data\n")
        return job

    @in_namespaces()
    def test_an_allocation_keeps_its_files_between_two_steps(self):
        self.start_all()
        self.cancel(self.stage_and_pause())
        self.wait(lambda: not objects(), "its file to go")

    @in_namespaces()
    def test_it_keeps_them_too_if_slurm_conf_lacks_its_line(self):
        self.start_all(contain=False)
        self.stage_and_pause()
        self.assertIn("PrologFlags=Contain", self.as_user("shmwarden", "why", "staged"))
