"""A request to delete a run folder. Its table calls it a clearance."""

from django.db import models

from jobs.models.attempts import Attempt
from jobs.models.labs import User


class Clearance(models.Model):
    """An admin's order to delete a job's run folder. It lasts until a worker has done so."""

    # Not the job, so that a resume makes the order void.
    attempt = models.OneToOneField(Attempt, models.CASCADE, related_name="clearance")
    by = models.ForeignKey(User, models.PROTECT, related_name="+")
    # Why the last try failed.
    problem = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Clearing the folder of {self.attempt}"
