"""Print about ten lines a second, at random moments, each with its time."""

import itertools
import random
import time

for step in itertools.count():
    time.sleep(random.expovariate(10))
    print(f"step {step} loss: {random.random():.4f} at {time.time()}")
