from django.db import models

from jobs.models.clusters import Cluster
from jobs.models.labs import Lab, User


class Dataset(models.Model):
    """A lab's name for a file or folder on a cluster. It grants no right to read it."""

    lab = models.ForeignKey(Lab, models.CASCADE, related_name="datasets")
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="datasets")
    name = models.CharField(max_length=100)
    path = models.CharField(max_length=1000)
    description = models.CharField(max_length=500, blank=True)
    author = models.ForeignKey(User, models.SET_NULL, null=True, blank=True, related_name="+")

    class Meta:
        ordering = ["name"]
        verbose_name = "data set"
        constraints = [
            models.UniqueConstraint(fields=["lab", "cluster", "name"], name="one_dataset")
        ]

    def __str__(self) -> str:
        return self.name
