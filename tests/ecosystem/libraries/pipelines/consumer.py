"""The training loop of every pipeline. The first argument says what it does:

finish    prints a digest of all batches
hold      prints "held" part of the way through, and stays in that step
measure   prints the batches per second, once the workers have started
"""

import hashlib
import signal
import sys
import time

import numpy as np

BATCHES = 24
BATCH_SIZE = 8
WORKERS = 2
_HOLD_AT = 16
_WARM_UP = 100
_MEASURED_SECONDS = 4


def image(index):
    return np.random.default_rng(index).integers(0, 256, (128, 128, 3), np.uint8)


def consume(pipeline):
    """`pipeline(count)` yields that many arrays."""
    # A shell starts background commands with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    mode = sys.argv[1]
    batches = pipeline(100_000 if mode == "measure" else BATCHES)
    try:
        print(_rate(batches) if mode == "measure" else _digest(batches, mode == "hold"), flush=True)
    finally:
        batches.close()


def _digest(batches, hold):
    digest, count = hashlib.sha256(), 0
    for count, batch in enumerate(batches, 1):
        digest.update(batch.tobytes())
        if hold and count == _HOLD_AT:
            print("held", flush=True)
            while True:
                time.sleep(0.1)
    assert count == BATCHES, count
    return digest.hexdigest()


def _rate(batches):
    for _ in range(_WARM_UP):
        next(batches)
    start = time.perf_counter()
    for count, _ in enumerate(batches, 1):
        if (elapsed := time.perf_counter() - start) >= _MEASURED_SECONDS:
            return count / elapsed
    return count / elapsed
