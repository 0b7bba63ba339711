"""For the tests of `shmwarden node`, whose jobs are real cgroups."""

import contextlib
import ctypes
import os
import signal
import subprocess
import unittest
from pathlib import Path

from .case import SHM
from .program import until
from .users import ALICE, UsersCase


def _has_fanotify():
    as_linux_5_17 = 0x1E80
    descriptor = ctypes.CDLL(None).fanotify_init(as_linux_5_17, 0)
    return descriptor >= 0 and os.close(descriptor) is None


def own_cgroup(hierarchy):
    """This process's in that hierarchy, which is "" for version 2, if it may make others there."""
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    path = dict(line.split(":", 2)[1:] for line in lines).get(hierarchy)
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, point, kind, options, *_ = line.split()
        is_it = (
            kind == "cgroup" and hierarchy in options.split(",") if hierarchy else kind == "cgroup2"
        )
        if is_it and path and os.access(point + path, os.W_OK):
            return Path(point + path)
    return None


HIERARCHY = "" if own_cgroup("") else "freezer"
HAS_FANOTIFY = _has_fanotify()
needs_fanotify = unittest.skipUnless(HAS_FANOTIFY, "it takes root and Linux 5.17 for fanotify")
needs_cgroups = unittest.skipUnless(own_cgroup(HIERARCHY), "no cgroup may be made here")


class NodeCase(UsersCase):
    hierarchy = HIERARCHY

    def start_node(self, *flags):
        log = self.dir / "node.log"
        with log.open("w") as file:
            node = self.background(self.installed, "node", *flags, stderr=file)
        until(lambda: "node: started" in log.read_text() or node.poll() is not None, "the node")
        self.assertIsNone(node.poll(), log.read_text())
        self.node, self.is_paused = node, False
        return node

    def pause(self, node):
        self.signal([node.pid], signal.SIGSTOP)
        # Its reader goes on emptying the queue until all of its threads have stopped.
        until(lambda: os.waitid(os.P_PID, node.pid, os.WSTOPPED | os.WNOHANG), "the node to stop")
        self.is_paused = True

    def resume(self, node):
        self.signal([node.pid], signal.SIGCONT)
        self.is_paused = False

    def begin_reclaiming(self, glob="*"):
        self.begin()
        self.cgroups = own_cgroup(self.hierarchy) / self.tag
        self.cgroups.mkdir()
        self.addCleanup(self._remove_cgroups)
        self.flags = ["--reclaim", glob, "--cgroup", f"{self.tag}/job_*"]
        return self.start_node(*self.flags)

    def _remove_cgroups(self):
        def remove():
            self._kill_members(".")
            subprocess.run(["find", self.cgroups, "-type", "d", "-delete"], capture_output=True)
            return not self.cgroups.exists()

        until(remove, "the cgroups to go")

    def inside(self, cgroup):
        """A prefix that puts a command into that cgroup."""
        (self.cgroups / cgroup).mkdir(parents=True, exist_ok=True)
        return ["sh", "-c", 'echo $$ >"$0" && exec "$@"', self.cgroups / cgroup / "cgroup.procs"]

    def member(self, cgroup, uid=ALICE, env=None):
        return self.outsider(uid, self.inside(cgroup), env)

    def catch_up(self):
        """Returns when the node has looked at the processes behind all events so far."""
        mark = SHM / ".mark"
        mark.touch(exist_ok=False)
        until(lambda: self.answer(0, "why", mark)["maker"], "the node to hear of a new file")
        mark.unlink()

    def end(self, cgroup):
        """Kills all that is in it, as a scheduler does.

        A maker that is gone before the node can look is unknown, and its objects rightly stay.
        """
        if self.node.poll() is None and not self.is_paused:
            self.catch_up()
        self._kill_members(cgroup)

    def _kill_members(self, cgroup):
        def members():
            with contextlib.suppress(OSError):
                files = (self.cgroups / cgroup).rglob("cgroup.procs")
                return [int(pid) for file in files for pid in file.read_text().split()]

        self.signal(members() or [], signal.SIGSTOP)
        until(
            lambda: not (pids := members()) or self.signal(pids, signal.SIGKILL),
            "the cgroup to be empty",
        )

    def await_a_round(self, uid=ALICE):
        """Returns when the node has dealt with all that had ended before."""
        for _ in range(2):
            self.member("job_0", uid).do("put('round')")
            self.end("job_0")
            try:
                self.assert_goes("round")
            except AssertionError:
                self.fail(self.ask(0, "why", "round").stdout + (self.dir / "node.log").read_text())

    def assert_left(self, *names):
        self.await_a_round()
        self.assertEqual(sorted(path.name for path in SHM.glob("[!.]*")), sorted(names))
