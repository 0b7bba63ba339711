"""Keeps every batch, as a loop that collects its outputs does, until /dev/shm is full."""

import resource
import sys

import torch


class Images(torch.utils.data.Dataset):
    def __len__(self):
        return 1 << 20

    def __getitem__(self, index):
        return torch.full((1024,), float(index))


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2)
    # A batch of one page meets "No space left". A larger one mostly ends in a Bus error.
    batches = iter(torch.utils.data.DataLoader(Images(), 1, num_workers=2))
    kept = []
    try:
        while True:
            kept.append(next(batches))
    except RuntimeError as error:
        print(repr(error), flush=True)
        sys.stdin.read()
