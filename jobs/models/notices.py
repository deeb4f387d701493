from django.db import models
from django.urls import reverse
from django.utils import timezone

from jobs.models.jobs import Job, Sweep
from jobs.models.labs import Lab, User


class Topic(models.TextChoices):
    JOB_ENDED = "job_ended", "A job of mine ends"
    ATTENTION = "attention", "A job needs attention, or an admin acts on it"
    BUDGET = "budget", "A budget reaches 80%"
    REQUEST = "request", "A request is made or answered"


class Notice(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="notices")
    topic = models.CharField(max_length=12, choices=Topic)
    # Keeps the same thing from being said twice.
    key = models.CharField(max_length=100)
    title = models.CharField(max_length=300)
    text = models.TextField()
    lab = models.ForeignKey(Lab, models.CASCADE, related_name="+")
    job = models.ForeignKey(Job, models.CASCADE, null=True, blank=True, related_name="+")
    sweep = models.ForeignKey(Sweep, models.CASCADE, null=True, blank=True, related_name="+")
    created = models.DateTimeField(default=timezone.now)

    in_page = models.BooleanField(default=True)
    is_read = models.BooleanField(default=False)
    # Null once it has been sent or given up on, or if no mail is wanted.
    mail_due = models.DateTimeField(null=True, blank=True)
    mail_tries = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["-id"]
        constraints = [models.UniqueConstraint(fields=["user", "key"], name="one_notice")]
        indexes = [
            models.Index(
                fields=["user"], condition=models.Q(in_page=True, is_read=False), name="unread"
            ),
            models.Index(
                fields=["mail_due"], condition=models.Q(mail_due__isnull=False), name="mail_due"
            ),
        ]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        if self.sweep_id:
            return reverse("sweep", args=[self.sweep_id])
        return reverse("job", args=[self.job_id]) if self.job_id else self.lab.get_absolute_url()


class NoticeChoice(models.Model):
    """How a person hears of a topic. With no row, they hear both ways."""

    user = models.ForeignKey(User, models.CASCADE, related_name="notice_choices")
    topic = models.CharField(max_length=12, choices=Topic)
    in_page = models.BooleanField(default=True)
    by_mail = models.BooleanField(default=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "topic"], name="one_choice")]

    def __str__(self) -> str:
        return f"How {self.user} hears of {self.topic}"
