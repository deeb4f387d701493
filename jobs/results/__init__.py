"""What a job wrote, brought from the cluster by a worker."""
