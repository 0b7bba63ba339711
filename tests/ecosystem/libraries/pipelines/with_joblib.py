"""loky's workers map a large argument from a folder in /dev/shm, which loky's tracker counts."""

import numpy as np
from consumer import WORKERS, consume, image
from joblib import Parallel, delayed


def brighten(images, index):
    assert isinstance(images, np.memmap)
    return images[index] // 2 + 128


def pipeline(count):
    images = np.stack([image(index) for index in range(256)])
    with Parallel(WORKERS, return_as="generator", batch_size=1) as parallel:
        # Parallel runs ahead of its consumer, so one call could be over before the job is ended.
        for start in range(0, count, 6):
            yield from parallel(delayed(brighten)(images, start + step) for step in range(6))


if __name__ == "__main__":
    consume(pipeline)
