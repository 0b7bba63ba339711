"""A single-node Slurm whose key, ports, state and cgroups are the test's own."""

import os
import shutil
import socket

from tests.ecosystem.servers import AS_NOBODY, NOBODY, RECIPES, ServerCase
from tests.support import until
from tests.support.node import own_cgroup

CONFIGURATION = """\
ClusterName=test
SlurmctldHost=node(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={dir}/munge.socket
StateSaveLocation={dir}/controller
SlurmdSpoolDir={dir}/spool
SlurmctldPidFile={dir}/slurmctld.pid
SlurmdPidFile={dir}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/{tracking}
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
KillWait=1
{settings}
NodeName=node NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=node Default=YES State=UP
"""


class ClusterCase(ServerCase):
    def start_cluster(self, tracking, epilog=True, contain=False):
        self.isolate()
        socket.sethostname("node")
        # Slurm resolves with AI_ADDRCONFIG, for which 127.0.0.1 does not count.
        self.command("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
        # The epilog knows only the default. It is the test's own, as all of /dev/shm is.
        self.env["SHMWARDEN_DIR"] = f"/dev/shm/.shmwarden-{NOBODY.pw_uid}"
        self.env = {key: value for key, value in self.env.items() if "SLURM" not in key}
        self.env["SLURM_CONF"] = str(self.dir / "slurm.conf")
        # Keeps Slurm and the epilog's logger from the machine's own sockets.
        self.command("mount", "-t", "tmpfs", "tmpfs", "/run")
        shutil.copytree(RECIPES / "slurm", self.dir / "recipe")
        self.command("chmod", "-R", "a+rX", self.dir / "recipe")
        for name in ("controller", "spool", "home", "cgroup/freezer"):
            (self.dir / name).mkdir(parents=True)
        os.chown(self.dir / "home", NOBODY.pw_uid, NOBODY.pw_gid)
        settings = f"Epilog={self.dir}/recipe/epilog\n" * epilog + "PrologFlags=Contain" * contain
        (self.dir / "slurm.conf").write_text(
            CONFIGURATION.format(dir=self.dir, tracking=tracking, settings=settings)
        )
        (self.dir / "cgroup.conf").write_text(
            f"CgroupPlugin=cgroup/v1\nCgroupMountpoint={self.dir}/cgroup\n"
        )

        self._start_munge()
        confined = self._confinement() if tracking == "cgroup" else []
        self.server("slurmctld.log", "slurmctld", "-D")
        self.server("slurmd.log", *confined, "slurmd", "-D", "-N", "node")
        self.addCleanup(self._end_jobs)
        self.wait(lambda: self.node_state() == "idle", "the node")

    def _start_munge(self):
        self.command("mungekey", "--create", f"--keyfile={self.dir}/munge.key")
        files = [f"--{kind}-file={self.dir}/munge.{kind}" for kind in ("key", "pid", "seed")]
        files.append(f"--socket={self.dir}/munge.socket")
        self.server("munged.log", "munged", "-F", "--origin=127.0.0.1", *files)
        self.wait((self.dir / "munge.socket").exists, "munged")

    def _confinement(self):
        """A prefix under which a new cgroup is the only one that can be seen."""
        cgroup = own_cgroup("freezer") / self.tag
        cgroup.mkdir()
        self.addCleanup(self._remove_cgroup, cgroup)
        enter = f'echo $$ >{cgroup}/cgroup.procs && exec unshare --cgroup "$@"'
        mount = f'mount -t cgroup -o freezer none {self.dir}/cgroup/freezer && exec "$@"'
        return ["sh", "-c", enter, "sh", "sh", "-c", mount, "sh"]

    def _remove_cgroup(self, cgroup):
        self.command("umount", self.dir / "cgroup/freezer", check=False)

        def remove():
            for members in cgroup.rglob("cgroup.procs"):
                self.signal(map(int, members.read_text().split()), 9)
            self.command("find", cgroup, "-type", "d", "-delete", check=False)
            return not cgroup.exists()

        until(remove, "the cgroups to go")

    def _end_jobs(self):
        self.command("scancel", "--user=nobody")
        self.wait(lambda: not self.command("squeue", "--noheader").stdout, "the jobs to end")

    def wait(self, condition, what):
        try:
            return until(condition, what)
        except AssertionError as error:
            logs = [*self.dir.glob("*.log"), *self.dir.glob("home/*.out")]
            self.fail("\n".join([str(error), *(f"{log.name}:\n{log.read_text()}" for log in logs)]))

    def node_state(self):
        return self.command("sinfo", "--noheader", "--format=%T", check=False).stdout.strip()

    def as_user(self, *words):
        return self.command(*AS_NOBODY, *words, cwd=self.dir / "home").stdout

    def cancel(self, job):
        """Returns when the job has left the queue, which is after its epilog."""
        self.as_user("scancel", "--signal=KILL", job)
        self.wait(lambda: job not in self.as_user("squeue", "-h", "-o%i").split(), "the job's end")
