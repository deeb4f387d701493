from django.db import models

from jobs.models.jobs import Job


class Tag(models.Model):
    job = models.ForeignKey(Job, models.CASCADE, related_name="tags")
    name = models.CharField(max_length=50, db_index=True)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["job", "name"], name="one_tag")]

    def __str__(self) -> str:
        return self.name
