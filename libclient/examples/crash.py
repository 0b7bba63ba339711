"""Things that go wrong with shared memory. Run it with and without `shmwarden run`."""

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
# As a library in C does it, with no word to any tracker.
LIBRARY = (
    IMPORT + "[open('/dev/shm/' + name, 'x') for name in sys.argv[1:]]; print(flush=True); input()"
)


@contextlib.contextmanager
def creator_of(*names: str, code: str = CREATOR) -> Iterator[int]:
    """Yields the process group of a program that has made those segments."""
    command = [sys.executable, "-c", code, *names]
    pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=quiet, start_new_session=True
    ) as creator:
        try:
            if not creator.stdout or not creator.stdout.readline():
                sys.exit("cannot create a segment in /dev/shm")
            print(f"A program creates {' and '.join(f'/dev/shm/{name}' for name in names)}.")
            yield creator.pid
        finally:
            for name in names:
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

        tensor, checkpoint = f"torch_{os.getpid()}_1_0", f"checkpoint-{os.getpid()}"
        os.killpg(
            programs.enter_context(creator_of(tensor, checkpoint, code=LIBRARY)), signal.SIGKILL
        )
        outcome = (
            "ok, PyTorch's name is gone"
            if goes_within(3, tensor)
            else "WRONG, PyTorch's name leaked"
        )
        fate = "stays" if os.path.exists(f"/dev/shm/{checkpoint}") else "was deleted"
        print(f"It tells no tracker, and gets SIGKILL: {outcome}, and the checkpoint {fate}.")


if __name__ == "__main__":
    main()
