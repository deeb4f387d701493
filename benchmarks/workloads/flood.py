"""Print 100,000 lines, and then how many that made a second."""

import time

LINES = 100_000

time.sleep(1)  # for a viewer to arrive
began = time.perf_counter()
for step in range(LINES):
    print(f"step {step} loss: {1 / (step + 1):.6f} accuracy: {step / LINES:.6f}")
print(f"rate {LINES / (time.perf_counter() - began)}")
