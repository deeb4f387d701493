from django.db import models

from jobs.models.jobs import Job
from jobs.models.states import ACTIVE, State


class DependencyQuerySet(models.QuerySet["Dependency"]):
    def unmet(self) -> "DependencyQuerySet":
        """Once a job has run, nothing that becomes of its parents holds it back."""
        return self.filter(job__started=None).exclude(parent__state=State.SUCCEEDED)

    def being_read(self) -> "DependencyQuerySet":
        """Those whose parent's output an active job still needs."""
        return self.filter(uses_output=True, job__state__in=ACTIVE)


class Dependency(models.Model):
    """`job` waits in the portal until `parent` has succeeded."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="dependencies")
    parent = models.ForeignKey(Job, models.CASCADE, related_name="+")
    # The job has a link to the parent's output folder, which must then be kept.
    uses_output = models.BooleanField(default=False)

    objects = DependencyQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "parent"], name="one_dependency")]

    def __str__(self) -> str:
        return f"Job {self.job_id} after job {self.parent_id}"
