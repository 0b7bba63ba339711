"""Two gloo ranks add up a tensor that is in shared memory. With "hold" they then stay."""

import sys
import time

import torch
import torch.distributed as dist

torch.multiprocessing.set_sharing_strategy("file_system")
dist.init_process_group("gloo")
tensor = torch.arange(1000.0).mul(dist.get_rank() + 1).share_memory_()
dist.all_reduce(tensor)
dist.barrier()
if dist.get_rank() == 0:
    print(tensor.sum().item(), flush=True)
if sys.argv[1] == "hold":
    time.sleep(600)
dist.destroy_process_group()
