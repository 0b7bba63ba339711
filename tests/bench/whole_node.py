"""What `du` takes on a busy machine, and what `node` costs the programs that it watches."""

import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path

from tests.support import BIN, SHM, SHMWARDEN, until
from tests.support.node import HAS_FANOTIFY, HIERARCHY, own_cgroup

from .rig import Row, interleave
from .scale import timed

PROCESSES, OBJECTS = 1000, 100_000
ROUNDS = 31
CROWD = f"""
    import mmap
    ready, say_ready = os.pipe()
    def member(is_tracked):
        for number in range({OBJECTS // PROCESSES}):
            name = f"frame_{{os.getpid()}}_{{number}}"
            if is_tracked: make(name)
            else:
                with open("/dev/shm/" + name, "w") as file: file.write("x")
        held = open("/dev/shm/" + name, "r+b"); mapped = mmap.mmap(held.fileno(), 0)
        gone = open("/dev/shm/gone" + name, "w"); gone.write("x"); gone.flush()
        os.unlink(gone.name)
        os.write(say_ready, b"."); park()
"""


PYTHON_LOOP = """
import time
from multiprocessing.shared_memory import SharedMemory
def cycle():
    one = SharedMemory(create=True, size=4096); one.buf[0] = 1; one.close(); one.unlink()
cycle(); time.sleep(0.1); start = time.perf_counter()
for _ in range(4000): cycle()
print((time.perf_counter() - start) / 4000 * 1e6)
"""


def wipe():
    for path in SHM.glob("frame_*"):
        path.unlink(missing_ok=True)


def du(rig):
    commands = {
        "none": ["sh", "-c", "lsof /dev/shm; du -s /dev/shm"],
        "shmwarden": [SHMWARDEN, "du"],
    }
    for word, is_tracked in [("untracked", False), ("tracked", True)]:
        crowd = rig.program(CROWD, run=() if is_tracked else None, python=rig.python)
        crowd.begin(
            f"for _ in range({PROCESSES}): os.fork() or member({is_tracked}); os.read(ready, 1)"
        )
        crowd.reply(timeout=600)
        usage = rig.query("du")
        assert (usage[word]["objects"], len(usage["holders"])) == (OBJECTS, PROCESSES), usage[word]
        samples = interleave(
            9, list(commands), lambda key: timed(lambda: rig.command(*commands[key])) * 1e3
        )
        yield Row(
            f"du of 1,000 processes and 100,000 {word} objects (none: lsof and du -s)",
            "ms",
            samples,
            "none",
        )
        crowd.kill(group=True)
        rig.cli("sweep")
        wipe()


@contextlib.contextmanager
def running_node(rig, flags):
    node = rig.background(SHMWARDEN, "node", *flags, stderr=subprocess.PIPE)
    # The node's line comes first, and then its tracker's.
    assert "started" in node.stderr.readline() and node.stderr.readline()
    yield node
    node.send_signal(signal.SIGTERM)
    node.wait()


def heap_bytes(pid):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10


def overheads(rig, mode, flags, in_job):
    def sample(key, how):
        with running_node(rig, flags) if key == "shmwarden" else contextlib.nullcontext():
            cost = float(rig.command(*in_job, *how).stdout)
        wipe()
        return cost

    for how, title in [
        ([BIN / "create_loop", "keep", 20_000], "A bare create"),
        ([BIN / "create_loop", "unlink", 20_000], "A bare create and its unlink"),
        ([rig.python, "-c", PYTHON_LOOP], "A Python segment's create, write and unlink"),
    ]:
        samples = interleave(ROUNDS, ["none", "shmwarden"], lambda key, how=how: sample(key, how))
        yield Row(f"{title} beside {mode}", "µs", samples, "none")


def under_load(rig, mode, flags, in_job):
    with running_node(rig, flags) as node:
        before = heap_bytes(node.pid)
        each = float(rig.command(*in_job, BIN / "create_loop", "keep", OBJECTS, 20_000).stdout)
        until(lambda: rig.query("status")["node"]["objects"] >= OBJECTS, "the last events")
        time.sleep(3)
        status, held = rig.query("status")["node"], heap_bytes(node.pid) - before
    wipe()
    known = status["objects"] - status["without_maker"]
    yield Row(
        f"Heap of {mode} for each of 100,000 objects", "bytes", {"shmwarden": [held / OBJECTS]}
    )
    yield Row(
        f"Makers that {mode} knows, at {1e6 / each:,.0f} creates a second",
        "%",
        {"shmwarden": [known / OBJECTS * 100]},
    )


def short_makers(rig, in_job):
    with running_node(rig, []):
        rig.command(*in_job, "sh", "-c", "for n in $(seq 1000); do touch /dev/shm/frame_$n; done")
        named = sum("pid" in row for row in rig.query("du")["untracked_entries"])
    wipe()
    yield Row("Makers that node knows, when each is a `touch`", "%", {"shmwarden": [named / 10]})


def node(rig):
    if not HAS_FANOTIFY or not own_cgroup(HIERARCHY):
        yield "| node needs root, Linux 5.17 and a cgroup of its own |"
        return
    job = own_cgroup(HIERARCHY) / rig.tag
    job.mkdir()
    rig.addCleanup(job.rmdir)
    in_job = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', job / "cgroup.procs"]
    # The job must go on, or the node would start to remove what is being measured.
    keeper = rig.background(*in_job, "sleep", "infinity")
    for mode, flags in [("node", []), ("node --reclaim", ["--reclaim", "*", "--cgroup", rig.tag])]:
        yield from overheads(rig, mode, flags, in_job)
        yield from under_load(rig, mode, flags, in_job)
    yield from short_makers(rig, in_job)
    os.kill(keeper.pid, signal.SIGKILL)
    keeper.wait()
