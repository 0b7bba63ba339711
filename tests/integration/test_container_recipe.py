"""docs/recipes/container, with namespaces for a pod: its containers share /dev/shm and IPC."""

import contextlib
import json
import os
import re
import signal
import sys
from pathlib import Path

from tests.support import BIN, NEW_CONTAINER, ROOT, SHM, Case, in_namespaces, until

DOCKERFILE = (ROOT / "docs/recipes/container/Dockerfile").read_text()
POD = (ROOT / "docs/recipes/container/pod.yaml").read_text()
ENTRY_POINT = json.loads(re.search(r"^ENTRYPOINT (.*)", DOCKERFILE, re.MULTILINE)[1])
ARGS = json.loads(re.search(r"^ +args: (.*)", POD, re.MULTILINE)[1])

# Two of these do not fit the 64 MB that the tests give /dev/shm.
TRAIN = """\
import os, select, signal, sys
from multiprocessing.shared_memory import SharedMemory

signal.signal(signal.SIGTERM, lambda *_: os._exit(7))
size = int(os.environ.get("MEGABYTES", 40)) << 20
segment = SharedMemory(os.environ.get("SEGMENT"), create=True, size=size)
os.posix_fallocate(os.open(f"/dev/shm/{segment.name}", os.O_RDWR), 0, size)
print(segment.name, flush=True)
# Python misses a signal that comes just before a call that blocks, until that call returns.
while not select.select([sys.stdin], [], [], 0.1)[0]:
    pass
"""


def init_of(container):
    """Its pid 1, which is the only child of unshare."""
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_text().rpartition(") ")[2].split()[1]) == container.pid:
                return int(stat.parent.name)
    raise AssertionError("the container has ended")


class ContainerRecipeTest(Case):
    def setUp(self):
        super().setUp()
        (self.dir / "train.py").write_text(TRAIN)
        (self.dir / "python3").symlink_to(os.path.realpath(sys.executable))
        self.env["PATH"] = f"{BIN}:{self.dir}:{self.env['PATH']}"

    def start(self, entry_point=ENTRY_POINT, **env):
        """Returns the container, and the name of its segment: empty if it could not be made."""
        with (self.dir / "stderr").open("w") as errors:
            container = self.background(*NEW_CONTAINER, *entry_point, *ARGS, env=env, stderr=errors)
        return container, container.stdout.readline().strip()

    def errors(self):
        return (self.dir / "stderr").read_text()

    def destroy(self, container):
        """As the OOM killer does. The kernel then kills all the rest, the tracker too."""
        os.kill(init_of(container), signal.SIGKILL)
        container.wait()

    def segments(self):
        return {path.name for path in SHM.glob("[!.]*")}

    def test_the_pod_keeps_the_entry_point_and_mounts_memory_on_dev_shm(self):
        self.assertNotRegex(POD, r"(?m)^[ -]+command:")
        volume = re.search(r"- name: (\S+)\n +mountPath: /dev/shm\n", POD)[1]
        self.assertRegex(POD, rf"- name: {volume}\n +emptyDir:\n +medium: Memory\n")

    @in_namespaces("64m")
    def test_a_restart_gets_the_room_back(self):
        for _ in range(3):
            container, name = self.start()
            self.assertEqual((self.segments(), self.errors()), ({name}, ""))
            self.destroy(container)
            self.assertEqual(self.segments(), {name})

    @in_namespaces("64m")
    def test_a_restart_gets_the_name_back(self):
        for _ in range(2):
            container, name = self.start(SEGMENT="frames")
            self.assertEqual(name, "frames", self.errors())
            self.destroy(container)

    @in_namespaces("64m")
    def test_without_the_entry_point_a_restart_fails(self):
        self.destroy(self.start([], SEGMENT="frames")[0])
        for env, error in ({"SEGMENT": "frames"}, "File exists"), ({}, "No space left"):
            container, _ = self.start([], **env)
            self.assertEqual(container.wait(), 1)
            self.assertIn(error, self.errors())

    @in_namespaces("64m")
    def test_a_restart_spares_the_pods_other_container(self):
        _, sidecars = self.start(MEGABYTES="1")
        self.destroy(self.start()[0])
        _, name = self.start()
        self.assertEqual(self.segments(), {sidecars, name})

    @in_namespaces("64m")
    def test_sigterm_reaches_the_program_whose_status_is_the_containers(self):
        container, name = self.start()
        self.assertTrue(name, self.errors())
        os.kill(init_of(container), signal.SIGTERM)
        until(lambda: container.poll() is not None, "the container to end")
        self.assertEqual((container.returncode, self.segments(), self.errors()), (7, set(), ""))
