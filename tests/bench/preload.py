"""What the preload library costs a program that has no use for it, and one that stages data."""

import os
import shutil
import time

from tests.support import BIN, SHM, SHMWARDEN

from .rig import Row, interleave

ROUNDS = 61
FILES = 100_000
MODES = {"run": [], "--native": ["--native"]}


def beside_none(rig, flags, *words):
    def sample(key):
        launcher = [SHMWARDEN, "run", *flags, "--"] if key == "shmwarden" else []
        return float(rig.command(*launcher, *words).stdout)

    return interleave(ROUNDS, ["none", "shmwarden"], sample)


def starts(rig):
    for mode, flags in MODES.items():
        samples = beside_none(rig, flags, BIN / "start_loop", "/bin/true")
        yield Row(f"Starting /bin/true under {mode}", "µs", samples, "none")


def opens(rig):
    (rig.dir / "ordinary").touch()
    for mode, flags in MODES.items():
        for title, path, how in [
            ("to read", "ordinary", os.O_RDONLY),
            ("with O_CREAT", rig.dir / "ordinary", os.O_WRONLY | os.O_CREAT),
            ("with O_CREAT, by a relative path", "ordinary", os.O_WRONLY | os.O_CREAT),
        ]:
            samples = beside_none(rig, flags, BIN / "open_loop", path, how)
            yield Row(f"An open under {mode}, {title}", "ns", samples, "none")


def copies(rig):
    source, copy = SHM / rig.name("source"), SHM / rig.name("copy")
    source.mkdir()
    for number in range(FILES):
        (source / str(number)).write_bytes(b"x")
    records = set()

    def sample(key, flags):
        launcher = [SHMWARDEN, "run", *flags, "--"] if key == "shmwarden" else []
        # The shell holds the run open while its records are counted.
        shell = rig.background(
            *launcher, "sh", "-c", 'read _; cp -r "$0" "$1"; echo; read _', source, copy
        )
        start = time.perf_counter()
        print(file=shell.stdin, flush=True)
        shell.stdout.readline()
        elapsed = time.perf_counter() - start
        if launcher:
            records.add(len(rig.query("ls")))
        shutil.rmtree(copy)
        shell.communicate()
        return elapsed / FILES * 1e6

    for mode, flags in MODES.items():
        records.clear()
        samples = interleave(5, ["none", "shmwarden"], lambda key, flags=flags: sample(key, flags))
        title = (
            f"Copying {FILES:,} files into /dev/shm under {mode} (records: {max(records)}), each"
        )
        yield Row(title, "µs", samples, "none")
