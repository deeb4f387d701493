"""Prints one line once every rank has taken a step."""

import os
import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
model(torch.rand(8, 4)).mean().backward()
if dist.get_rank() == 0:
    print("step", time.time(), flush=True)
dist.barrier()
# If a rank dies in Gloo's shutdown, the other node's torchrun waits five minutes for it.
os._exit(0)
