from django.db import models
from django.utils import timezone

from jobs.models.jobs import Job
from jobs.models.labs import Lab, User
from jobs.models.ledger import AppendOnly


class AuditEntry(AppendOnly):
    """An admin's act, or a submission. With no lab it concerns the whole site."""

    at = models.DateTimeField(default=timezone.now)
    # Nobody: the site file, or the portal itself.
    by = models.ForeignKey(User, models.PROTECT, null=True, blank=True, related_name="+")
    action = models.CharField(max_length=40)
    text = models.TextField()
    lab = models.ForeignKey(
        Lab, models.PROTECT, null=True, blank=True, related_name="audit", db_index=False
    )
    job = models.ForeignKey(Job, models.PROTECT, null=True, blank=True, related_name="audit")
    scheduler_id = models.CharField(max_length=200, blank=True, db_index=True)

    class Meta:
        ordering = ["-id"]
        indexes = [models.Index(fields=["lab", "-id"], name="audit_by_lab")]

    def __str__(self) -> str:
        return self.text
