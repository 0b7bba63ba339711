"""What a program pays while it runs."""

import json
import time

from tests.support import BIN, ROOT, SHMWARDEN, until

from .rig import TRACKERS, USE, Row, cpu_seconds, interleave, is_busy, memory_bytes

CALLS = 500
# The added time is a small difference between two large ones, so its median needs many rounds.
LOOP_ROUNDS = 301
ROUNDS = 21
PROGRAM_ROUNDS = 61
TIMED = """
def timed(calls):
    start = time.perf_counter()
    for _ in range(calls): {}
    return (time.perf_counter() - start) / calls * 1e6
"""
SEGMENT = "segment = SharedMemory(create=True, size=4096); segment.close(); segment.unlink()"


def await_rest(pids):
    """A tracker that is still working through its backlog would slow the next sample."""
    before = None
    # The kernel brings a running task's time up to date only at a tick, which can be 10 ms away.
    while (now := cpu_seconds(pids)) != before or is_busy(pids):
        before = now
        time.sleep(0.005)
    return now


def loop(rig, statement):
    """Microseconds of time and of CPU for each call, by tracker."""
    programs = {key: rig.under(key).do("spawn = mp.get_context('spawn')") for key in USE}
    for program in programs.values():
        program.do(TIMED.format(statement)).eval(f"timed({CALLS})")

    def sample(key):
        pids = [programs[key].pid, *rig.tracker_pids(key, programs[key])]
        before = await_rest(pids)
        elapsed = programs[key].eval(f"timed({CALLS})")
        return elapsed, (await_rest(pids) - before) / CALLS * 1e6

    samples = interleave(LOOP_ROUNDS, list(USE), sample)
    return [{key: [one[at] for one in samples[key]] for key in USE} for at in (0, 1)]


def added(samples):
    return {key: [a - b for a, b in zip(samples[key], samples["none"])] for key in TRACKERS}


def segments(rig):
    times, cpu = loop(rig, SEGMENT)
    yield Row("Time added to a segment's create, close and unlink", "µs", added(times))
    yield Row("CPU of client and tracker for that loop", "µs", cpu)


def semaphores(rig):
    times, _ = loop(rig, "spawn.Lock()")
    yield Row("Time added to a spawn-context Lock", "µs", added(times))


def programs(rig):
    imports = "from multiprocessing import resource_tracker, shared_memory\n"

    def sample(key, cold):
        if cold and key == "shmwarden":
            rig.cli("stop")
            until(lambda: not rig.trackers())
            rig.command("rm", "-rf", rig.env["SHMWARDEN_DIR"])
        launcher = [SHMWARDEN, "run", "--"] if key == "shmwarden" else []
        code = f"{imports}{USE[key]}\n{SEGMENT.replace('Shared', 'shared_memory.Shared')}"
        start = time.perf_counter()
        rig.command(*launcher, rig.python, "-c", code, timeout=None)
        return (time.perf_counter() - start) * 1e3

    for cold, title in [(False, "tracker running"), (True, "cold start")]:
        samples = interleave(PROGRAM_ROUNDS, list(USE), lambda key, cold=cold: sample(key, cold))
        yield Row(f"Time added to a whole program with one segment, {title}", "ms", added(samples))


def hook(rig):
    read = f"site.addpackage('{ROOT}/libclient/python', 'shmwarden.pth', set())"
    code = f"import site, time; t = time.perf_counter(); {read}; print(time.perf_counter() - t)"
    samples = [float(rig.command(rig.python, "-c", code).stdout) * 1e3 for _ in range(ROUNDS)]
    yield Row("The wheel's start-up hook, switched off", "ms", {"shmwarden": samples})


def memory(rig):
    def sample(key):
        rig.kill_trackers()
        eight = [rig.under(key).do("name = make()") for _ in range(8)]
        pids = {pid for program in eight for pid in rig.tracker_pids(key, program)}
        await_rest(pids)
        total = memory_bytes(pids, "Pss")
        for program in eight:
            program.do("consume(name)").finish()
        return total / 2**20

    yield Row("Tracker memory (PSS) for 8 programs", "MiB", interleave(3, TRACKERS, sample))


def registers(rig):
    pair = "; ".join(
        f"resource_tracker.{op}('/a', 'shared_memory')" for op in ("register", "unregister")
    )
    pythons = {key: rig.under(key).do(TIMED.format(pair)) for key in ("stock", "loky")}
    flags = [
        "--benchmark_filter=AbiRegister",
        "--benchmark_format=json",
        "--benchmark_min_time=0.2",
    ]

    def sample(key):
        if key == "shmwarden":
            report = json.loads(rig.command(BIN / "shmwarden_bench", *flags).stdout)
            return report["benchmarks"][0]["real_time"] / 1e3
        elapsed = pythons[key].eval("timed(10_000)")
        await_rest(rig.tracker_pids(key, pythons[key]))
        return elapsed

    title = "register and unregister: ours from C++, theirs from Python"
    yield Row(title, "µs", interleave(11, TRACKERS, sample))
