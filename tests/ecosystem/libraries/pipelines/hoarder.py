"""Keeps every batch, as a loop that collects its outputs does, until /dev/shm is full."""

import sys

import torch


class Images(torch.utils.data.Dataset):
    def __len__(self):
        return 1 << 20

    def __getitem__(self, index):
        return torch.full((3, 256, 256), float(index))


if __name__ == "__main__":
    batches = iter(torch.utils.data.DataLoader(Images(), 4, num_workers=2))
    kept = []
    try:
        while True:
            kept.append(next(batches))
    except RuntimeError as error:
        print(repr(error), flush=True)
        sys.stdin.read()
