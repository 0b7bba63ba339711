"""Spawn workers register semaphores with the tracker. Their tensors go to torch_shm_manager."""

import torch
from consumer import BATCH_SIZE, WORKERS, consume, image

torch.multiprocessing.set_sharing_strategy("file_system")  # The workers run this too.


class Images(torch.utils.data.Dataset):
    def __init__(self, length):
        self.length = length

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return torch.from_numpy(image(index))


def pipeline(count):
    for batch in torch.utils.data.DataLoader(
        Images(count * BATCH_SIZE), BATCH_SIZE, num_workers=WORKERS, multiprocessing_context="spawn"
    ):
        yield batch.numpy()


if __name__ == "__main__":
    consume(pipeline)
