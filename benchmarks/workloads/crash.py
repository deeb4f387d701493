"""Worker 1 crashes. The others ignore TERM, as they do under MultiWorkerMirroredStrategy."""

import os
import signal
import time

signal.signal(signal.SIGTERM, signal.SIG_IGN)
time.sleep(1 if os.environ["MUSTER_TASK"] == "worker-1" else 600)
print(f"crashing at {time.time()}")
raise RuntimeError("Out of ideas")
