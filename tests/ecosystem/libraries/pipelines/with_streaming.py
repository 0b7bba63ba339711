"""Segments with fixed names, some made again by a new worker in each of two epochs."""

import os

from consumer import BATCH_SIZE, WORKERS, consume, image
from streaming import MDSWriter, StreamingDataLoader, StreamingDataset


def pipeline(count):
    if not os.path.exists("remote"):
        with MDSWriter(out="remote", columns={"image": "ndarray"}, size_limit="1mb") as writer:
            for index in range(count * BATCH_SIZE // 2):
                writer.write({"image": image(index)})
    dataset = StreamingDataset(
        remote=os.path.abspath("remote"), local="cache", batch_size=BATCH_SIZE, shuffle=True
    )
    loader = StreamingDataLoader(dataset, batch_size=BATCH_SIZE, num_workers=WORKERS)
    for _ in range(2):
        for batch in loader:
            yield batch["image"].numpy()


if __name__ == "__main__":
    consume(pipeline)
