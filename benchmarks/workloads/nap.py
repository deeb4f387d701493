"""Say nothing for `sys.argv[1]` seconds, and end."""

import sys
import time

time.sleep(float(sys.argv[1]))
print(f"exiting at {time.time()}")
