"""Two things that go wrong with Python's shared memory. Run it with and without `shmwarden run`."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator

IMPORT = "import sys; from multiprocessing.shared_memory import SharedMemory; "
CREATOR = IMPORT + "SharedMemory(sys.argv[1], True, 1 << 20); print(flush=True); sys.stdin.read()"
ATTACHER = IMPORT + "SharedMemory(sys.argv[1]).close()"


@contextlib.contextmanager
def creator_of(name: str) -> Iterator[int]:
    """Yields the process group of a program that has made the segment."""
    command = [sys.executable, "-c", CREATOR, name]
    pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=quiet, start_new_session=True
    ) as creator:
        try:
            if not creator.stdout or not creator.stdout.readline():
                sys.exit("cannot create a segment in /dev/shm")
            print(f"A program creates /dev/shm/{name}.")
            yield creator.pid
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(f"/dev/shm/{name}")


def goes_within(seconds: float, name: str) -> bool:
    deadline = time.monotonic() + seconds
    while os.path.exists(f"/dev/shm/{name}"):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.001)
    return True


def main() -> None:
    name = f"crash-demo-{os.getpid()}"
    with contextlib.ExitStack() as programs:
        group = programs.enter_context(creator_of(name))
        subprocess.run([sys.executable, "-c", ATTACHER, name], capture_output=True, check=True)
        deleted = goes_within(0.3, name)
        outcome = "WRONG, the segment was deleted" if deleted else "ok, the segment stays"
        print(f"An unrelated program attaches and exits: {outcome}.")

        if deleted:
            name += "-again"
            group = programs.enter_context(creator_of(name))
        os.killpg(group, signal.SIGKILL)
        outcome = "ok, the segment is gone" if goes_within(2, name) else "WRONG, the segment leaked"
        print(f"The creator's process group gets SIGKILL: {outcome}.")


if __name__ == "__main__":
    main()
