"""Workers put each batch in a new segment and queue its name; the parent attaches and unlinks."""

import grain
from absl import app
from consumer import BATCH_SIZE, WORKERS, consume, image


def pipeline(count):
    dataset = grain.MapDataset.range(count * BATCH_SIZE).shuffle(seed=1).map(image)
    dataset = dataset.batch(BATCH_SIZE).to_iter_dataset(grain.ReadOptions(0, 0))
    options = grain.MultiprocessingOptions(num_workers=WORKERS, per_worker_buffer_size=4)
    yield from dataset.mp_prefetch(options)


if __name__ == "__main__":
    app.run(lambda _: consume(pipeline))
