"""How soon things come back after a SIGKILL."""

import os
import select
import signal
import time

from tests.support import SHM, SHMWARDEN

from .costs import await_rest
from .rig import TRACKERS, Row, interleave

MANY = 50_000


def latency(rig):
    after_pidfd = []

    def sample(key):
        program = rig.under(key).do(f"make({rig.name()!r})")
        await_rest(rig.tracker_pids(key, program))
        pidfd, path, died = os.pidfd_open(program.pid), str(SHM / rig.name()), None
        start = time.perf_counter()
        os.kill(program.pid, signal.SIGKILL)
        while os.path.exists(path):
            # This sleep leaves both cores to the dying process and its tracker.
            if select.select([] if died else [pidfd], [], [], 0.00005)[0]:
                died = time.perf_counter()
        gone = time.perf_counter()
        os.close(pidfd)
        if key == "shmwarden":
            after_pidfd.append((gone - (died or gone)) * 1e3)
        return (gone - start) * 1e3

    yield Row("SIGKILL to name gone", "ms", interleave(21, TRACKERS, sample))
    yield Row("Of that, after the pidfd fires", "ms", {"shmwarden": after_pidfd})


def reclaim(rig):
    def sample(key):
        program = rig.under(key).do(f"names = [make() for _ in range({MANY})]")
        await_rest(rig.tracker_pids(key, program))
        wanted = os.statvfs(SHM).f_ffree + MANY
        start = time.perf_counter()
        if key == "none":
            program.do("for name in names: os.unlink('/dev/shm/' + name)")
        else:
            program.kill()
        while os.statvfs(SHM).f_ffree < wanted:
            time.sleep(0.002)
        return (time.perf_counter() - start) * 1e3

    yield Row("Reclaiming 50,000 segments", "ms", interleave(5, ["none", *TRACKERS], sample))


def locks(rig):
    take = {
        "none": "import fcntl; file = open('flock', 'w'); take = lambda: fcntl.flock(file, 2)",
        "shmwarden": "import shmwarden; take = shmwarden.Lock('lock').acquire",
    }

    def sample(key):
        holder, waiter = (rig.under(key).do(take[key]) for _ in range(2))
        holder.do("take()")
        waiter.begin("(take(), time.monotonic())[1]", "eval")
        await_rest([waiter.pid, *rig.trackers()])
        start = time.monotonic()
        holder.kill()
        taken = waiter.reply()
        waiter.kill()
        return (taken - start) * 1e3

    samples = interleave(21, list(take), sample)
    yield Row("Lock hand-over after SIGKILL (none: a bare flock)", "ms", samples, "none")

    commands = {"none": ["flock", "flock"], "shmwarden": [SHMWARDEN, "lock", "lock", "--"]}

    def between_commands(key):
        words = [*commands[key], "sh", "-c", "echo; read line"]
        holder = rig.background(*words)
        holder.stdout.readline()
        waiter = rig.background(*words)
        await_rest([waiter.pid, *rig.trackers()])
        start = time.monotonic()
        holder.stdin.close(), waiter.stdout.readline()
        taken = time.monotonic()
        waiter.stdin.close(), waiter.wait(), holder.wait()
        return (taken - start) * 1e3

    samples = interleave(21, list(commands), between_commands)
    yield Row("From one command under a lock to the next (none: flock)", "ms", samples, "none")
