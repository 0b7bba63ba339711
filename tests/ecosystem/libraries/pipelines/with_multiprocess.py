"""A pool of spawn workers reads the parent's segment and returns the names of new ones."""

import multiprocess
import numpy as np
from consumer import WORKERS, consume, image
from multiprocess.shared_memory import SharedMemory


def share(array):
    segment = SharedMemory(create=True, size=array.nbytes)
    segment.buf[:] = array.tobytes()
    segment.close()
    return segment.name


def read(name, unlink=False):
    segment = SharedMemory(name)
    array = np.frombuffer(bytes(segment.buf), np.uint8)
    segment.close()
    if unlink:
        segment.unlink()
    return array


def pipeline(count):
    mask = share(image(count))
    try:
        with multiprocess.get_context("spawn").Pool(WORKERS) as pool:
            for name in pool.imap(lambda i: share(image(i).ravel() & read(mask)), range(count)):
                yield read(name, unlink=True)
    finally:
        read(mask, unlink=True)


if __name__ == "__main__":
    consume(pipeline)
