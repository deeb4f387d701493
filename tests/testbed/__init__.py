"""Private clusters on this machine, each behind a real sshd on a free loopback port.

with SlurmCluster() as slurm:
    slurm.run("sinfo")
"""
