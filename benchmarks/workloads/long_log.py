"""Print `sys.argv[1]` bytes of training lines."""

import sys

left = int(sys.argv[1])
block = "".join(f"step {n:5} loss: {1 / (n + 1):.6f} accuracy: 0.{n:06}\n" for n in range(20_000))
while left > 0:
    left -= sys.stdout.write(block[:left])
