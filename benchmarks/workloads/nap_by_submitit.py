"""Run on the login node: how long after a job's end submitit's `result()` returns."""

import sys
import time

import submitit


def nap(seconds):
    time.sleep(seconds)
    return time.time()


executor = submitit.SlurmExecutor("submitit-logs")
executor.update_parameters(time=10, cpus_per_task=2, mem="1G", setup=["source setup.sh"])
ended = executor.submit(nap, float(sys.argv[1])).result()
print(time.time() - ended)
