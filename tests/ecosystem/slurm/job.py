"""A job that holds a segment, a semaphore and a worker's segment until it gets SIGKILL."""

import multiprocessing
import os
import signal
import sys
from multiprocessing.shared_memory import SharedMemory
from pathlib import Path


def make(name):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    segment = SharedMemory(name, create=True, size=1 << 20)
    segment.buf[0] = 42
    return segment


def work(name, ready):
    segment = make(name)
    ready.release()
    signal.pause()
    segment.close()


def main(name):
    segment = make(name)
    context = multiprocessing.get_context("spawn")
    ready = context.Semaphore(0)
    context.Process(target=work, args=(f"{name}-worker", ready)).start()
    ready.acquire()
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    Path(f"{name}.new").write_text(str(os.getpid()))
    os.rename(f"{name}.new", f"{name}.pid")

    signal.sigwait([signal.SIGUSR1])
    workers = SharedMemory(f"{name}-worker")
    assert workers.buf[0] == segment.buf[0] == 42
    later = make(f"{name}-later")
    signal.pause()
    later.close()


if __name__ == "__main__":
    main(sys.argv[1])
