"""One tracker with 1,000 clients and 500,000 resources, beside a tenth of that."""

import os
import signal
import subprocess
import time

from tests.support import SHMWARDEN

from .costs import await_rest
from .rig import cpu_seconds, memory_bytes

EACH = 500
IDLE_SECONDS = 10
CLIENTS = f"""
    from shmwarden._library import lib
    (ready, say_ready), (wait, go) = os.pipe(), os.pipe()
    def client():
        names = [b"psm_%04x%04x" % (os.getpid() & 0xffff, n) for n in range({EACH})]
        for name in names: os.close(os.open(b"/dev/shm/" + name, os.O_CREAT))
        lib.shmwarden_hook_start()
        os.write(say_ready, b"."); os.read(wait, 1)
        for name in names: assert lib.shmwarden_register(1, name, 0, 0) == 0
        os.write(say_ready, b"."); park()
    def each(count):
        for _ in range(count): os.read(ready, 1)
"""


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def slowest_answer_while_reclaiming(client, kill):
    kill()
    slowest, status = 0, {"resources": 1}
    while status["resources"] or status["reclaiming"]:
        start = time.perf_counter()
        status = client.must("status")
        slowest = max(slowest, time.perf_counter() - start)
        time.sleep(0.002)
    return slowest


def at_size(rig, clients):
    count, found = clients * EACH, {}
    parent = rig.program(CLIENTS, python=rig.python)
    rig.cli("sweep")
    empty = memory_bytes(rig.trackers(), "Anonymous")
    parent.do(f"for _ in range({clients}): os.fork() or client()\neach({clients})")

    def register():
        parent.do(f"os.write(go, b'.' * {clients}); each({clients})")
        assert rig.query("status")["resources"] == count

    found["Register, µs a resource"] = timed(register) / count * 1e6
    before = await_rest(rig.trackers())
    time.sleep(IDLE_SECONDS)
    found["Idle tracker, % of a core"] = (cpu_seconds(rig.trackers()) - before) / IDLE_SECONDS * 100
    held = memory_bytes(rig.trackers(), "Anonymous") - empty
    found["Tracker memory, bytes a resource"] = held / count

    rig.kill_trackers()
    found["Recovery, µs a resource"] = timed(lambda: rig.cli("sweep")) / count * 1e6
    client, slowest = rig.connect(), 0
    start = time.perf_counter()
    listing = rig.background(SHMWARDEN, "ls", "--json", stdout=subprocess.DEVNULL)
    while listing.poll() is None:
        slowest = max(slowest, timed(lambda: client.must("status")))
        time.sleep(0.01)
    found["ls, µs a resource"] = (time.perf_counter() - start) / count * 1e6
    found["Slowest answer during ls, ms"] = slowest * 1e3

    start = time.perf_counter()
    slowest = slowest_answer_while_reclaiming(client, lambda: os.killpg(parent.pid, signal.SIGKILL))
    found["Reclaim, µs a resource"] = (time.perf_counter() - start) / count * 1e6
    found["Slowest answer during reclaim, ms"] = slowest * 1e3
    rig.cli("stop")
    return found


def scale(rig):
    tenth, whole = at_size(rig, 100), at_size(rig, 1000)
    yield "\n| Measure | 100 clients, 50,000 resources | 1,000 and 500,000 | Growth |"
    yield "|---|---|---|---|"
    for title, small in tenth.items():
        yield f"| {title} | {small:.3g} | {whole[title]:.3g} | {whole[title] / small:.2f}× |"  # noqa: RUF001

    for title, code in [
        (
            "one segment of 4 GiB",
            "import shmwarden; shmwarden.SharedMemory(None, True, 4 << 30).close()",
        ),
        ("100,000 segments of one process", "for _ in range(100_000): make()"),
    ]:
        program, client = rig.under("shmwarden").do(code), rig.connect()
        slowest = slowest_answer_while_reclaiming(client, program.kill)
        yield f"\nSlowest answer while reclaiming {title}: {slowest * 1e3:.1f} ms"
