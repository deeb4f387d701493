from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone

from jobs.logs.store import AttemptLogs
from jobs.models.jobs import Job
from jobs.models.labs import User
from jobs.models.scripts import ScriptVersion
from jobs.models.software import PackageList
from jobs.models.states import PREEMPTED, Reason, State
from jobs.planning.plan import Task
from jobs.schedulers import ID_SEPARATORS
from jobs.schedulers.base import Phase


@dataclass(frozen=True)
class LiveTask:
    name: str
    role: str
    index: int
    gpus: int
    # pending, running, succeeded, failed or stopped
    state: str
    host: str | None
    exit_code: int | None
    restarts: int


def scheduler_id_matches(quoted: str) -> models.Q:
    """For rows whose scheduler's id is this, in full or as people shorten it."""
    matches = models.Q(scheduler_id=quoted)
    for start in (quoted + separator for separator in ID_SEPARATORS):
        # The range lets either database use its index.
        within = (start, f"{start}zzzz")
        matches |= models.Q(scheduler_id__startswith=start, scheduler_id__range=within)
    return matches


class AttemptQuerySet(models.QuerySet["Attempt"]):
    def open(self) -> "AttemptQuerySet":
        return self._few(models.Q(is_open=True))

    def followed(self) -> "AttemptQuerySet":
        return self._few(models.Q(is_followed=True))

    def holding_secrets(self) -> "AttemptQuerySet":
        return self._few(models.Q(secrets_removal_due__isnull=False))

    def looked_for(self) -> "AttemptQuerySet":
        return self._few(models.Q(look_due__isnull=False))

    def _few(self, condition: models.Q) -> "AttemptQuerySet":
        # Said twice, or SQLite would start from all the past jobs of an account or a lab.
        return self.filter(condition, job__in=Attempt.objects.filter(condition).values("job"))


class Attempt(models.Model):
    """One stay on the cluster. A requeue or a resume begins another. Times are the portal's."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="attempts")
    number = models.PositiveIntegerField()
    # The scheduler's name for it. A requeued attempt keeps the name and id of the one before.
    token = models.CharField(max_length=20)
    batch_script = models.TextField(blank=True)
    created = models.DateTimeField(default=timezone.now)
    # Its code, once the job has been resumed with other code. Until then, the job's.
    script_version = models.ForeignKey(
        ScriptVersion, models.PROTECT, null=True, blank=True, related_name="attempts"
    )
    package_list = models.ForeignKey(
        PackageList, models.PROTECT, null=True, blank=True, related_name="attempts"
    )

    # From leaving the portal's waiting line until it is settled.
    is_open = models.BooleanField(default=False)
    submit_tries = models.PositiveIntegerField(default=0)
    # Its count of tries when a limit on submitted jobs last turned it away.
    turned_away = models.PositiveIntegerField(default=0, db_default=0)
    submit_due = models.DateTimeField(default=timezone.now)
    submitted_at = models.DateTimeField(null=True, blank=True)
    cancel_asked_at = models.DateTimeField(null=True, blank=True)
    cancel_sent_at = models.DateTimeField(null=True, blank=True)
    cancelled_by = models.ForeignKey(User, models.PROTECT, null=True, blank=True, related_name="+")
    cancel_reason = models.TextField(blank=True)
    # The portal has asked its tasks to save and stop: when, why, and the sentence for its owner.
    stop_asked_at = models.DateTimeField(null=True, blank=True)
    stop_cause = models.CharField(max_length=20, choices=Reason, blank=True, db_default="")
    stop_message = models.TextField(blank=True, db_default="")
    # When the request was left in its folder, and when a worker is next to press it.
    stop_told_at = models.DateTimeField(null=True, blank=True)
    stop_due = models.DateTimeField(null=True, blank=True)
    # The attempt before it gave back the GPUs that it had borrowed.
    follows_a_reclaim = models.BooleanField(default=False, db_default=False)
    # When the scheduler is next to be told to release it. Set by Retry, until it has been told.
    retry_due = models.DateTimeField(null=True, blank=True)

    # The owner's secrets that it was given.
    secret_names = models.JSONField(default=list, blank=True)
    # Set while their file may be on the cluster: the earliest time to try to remove it.
    secrets_removal_due = models.DateTimeField(null=True, blank=True)

    # The scheduler's word. The reason is in its own words, and the explanation in plain ones.
    scheduler_id = models.CharField(max_length=200, blank=True, db_index=True)
    phase = models.CharField(max_length=20, blank=True)
    scheduler_reason = models.TextField(blank=True)
    explanation = models.TextField(blank=True)
    expected_start = models.DateTimeField(null=True, blank=True)
    scheduler_started = models.DateTimeField(null=True, blank=True)
    scheduler_ended = models.DateTimeField(null=True, blank=True)
    seen_running_at = models.DateTimeField(null=True, blank=True)
    # Over all of its nodes, and on each. Null until the scheduler has said.
    granted_gpus = models.PositiveIntegerField(null=True, blank=True)
    granted_memory_mb = models.PositiveIntegerField(null=True, blank=True)
    # Good polls in a row that did not list it, and the first that showed it over or gone.
    missed_polls = models.PositiveIntegerField(default=0)
    left_at = models.DateTimeField(null=True, blank=True)

    # The run folder's word: its status files, checked, by their names without ".json".
    records = models.JSONField(default=dict, blank=True)
    is_followed = models.BooleanField(default=False)
    # When a sync of the whole folder last began, once it had left the queue.
    read_at = models.DateTimeField(null=True, blank=True)
    folder_missing = models.BooleanField(default=False)
    # Set while the file system hangs or gives errors. Then, when it was first read again.
    unreadable_since = models.DateTimeField(null=True, blank=True)
    readable_again_at = models.DateTimeField(null=True, blank=True)
    logs_complete = models.BooleanField(default=False)
    # The size of the portal's copies of its logs. Null for as long as they may grow.
    log_bytes = models.PositiveBigIntegerField(null=True, blank=True)

    # As the portal saw it start and end. `outcome` is a final state, "requeued" or "preempted".
    started = models.DateTimeField(null=True, blank=True)
    ended = models.DateTimeField(null=True, blank=True)
    outcome = models.CharField(max_length=12, blank=True)
    # Its time on the nodes, fixed as it is settled. Null if it never ran.
    ran_from = models.DateTimeField(null=True, blank=True)
    ran_until = models.DateTimeField(null=True, blank=True)
    # Set for as long as a lost attempt may turn up again: when its folder is next looked into.
    look_due = models.DateTimeField(null=True, blank=True)
    # The last poll that the scheduler failed to answer, in the first outage after its verdict.
    outage_seen_at = models.DateTimeField(null=True, blank=True)

    objects = AttemptQuerySet.as_manager()

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["job", "number"], name="one_attempt")]
        indexes = [
            models.Index(fields=["job"], condition=models.Q(is_open=True), name="open_attempts"),
            models.Index(
                fields=["job"], condition=models.Q(is_followed=True), name="followed_attempts"
            ),
            models.Index(
                fields=["job"],
                condition=models.Q(secrets_removal_due__isnull=False),
                name="attempts_holding_secrets",
            ),
            models.Index(
                fields=["job"], condition=models.Q(look_due__isnull=False), name="lost_attempts"
            ),
            models.Index(fields=["job", "log_bytes"], name="attempt_log_bytes"),
            models.Index(
                fields=["job"], condition=models.Q(log_bytes=None), name="unmeasured_attempts"
            ),
        ]

    def __str__(self) -> str:
        return f"Attempt {self.number} of job {self.job_id}"

    @property
    def folder(self) -> str:
        return f"{self.job.run_folder}/attempts/{self.number}"

    @property
    def code(self) -> ScriptVersion:
        return self.script_version or self.job.script_version

    @property
    def logs(self) -> AttemptLogs:
        folder = Path(settings.MUSTER_DATA, "logs", str(self.job_id), str(self.number))
        return AttemptLogs(folder, settings.MUSTER_LOG_CAP)

    @property
    def logs_deleted(self) -> bool:
        """The portal's copies. A resume clears the job's flag, and brings none of them back."""
        was_emptied = self.logs_complete and self.log_bytes == 0
        return bool(self.started) and (self.job.logs_deleted or was_emptied)

    @property
    def is_catching_up(self) -> bool:
        """It has ended, and much of its log is still being copied."""
        is_awaited = self.ended and self.is_followed and not self.logs_complete
        return bool(is_awaited and self.logs.excerpts)

    @property
    def verdict(self) -> dict[str, Any] | None:
        verdict: dict[str, Any] | None = self.records.get("verdict")
        return verdict

    @property
    def heartbeats(self) -> list[dict[str, Any]]:
        """The latest from each node."""
        return [record for name, record in self.records.items() if name.startswith("heartbeat-")]

    @property
    def open_tries(self) -> int:
        """Tries at submitting it that may have reached the scheduler's queue."""
        return self.submit_tries - self.turned_away

    @property
    def gpus(self) -> int:
        """Those that are counted and charged."""
        return self.job.gpus if self.granted_gpus is None else self.granted_gpus

    @property
    def memory_mb(self) -> int | None:
        """On each node. None if it was left to a scheduler that has not said."""
        return self.granted_memory_mb or self.job.plan.requested_memory_mb

    @property
    def is_stuck(self) -> bool:
        return self.phase == Phase.STUCK and not self.ended

    @property
    def ran_for(self) -> timedelta | None:
        """In whole seconds, by the best evidence so far. None if it has not started."""
        began, judged = self.records.get("started"), self.verdict
        if self.ran_from and self.ran_until:
            seconds = (self.ran_until - self.ran_from).total_seconds()
        elif began and judged:
            # The portal may have seen either of them late.
            seconds = judged["time"] - began["time"]
        elif self.started:
            seconds = ((self.ended or timezone.now()) - self.started).total_seconds()
        else:
            return None
        return timedelta(seconds=max(round(seconds), 1))

    @property
    def gpu_hours(self) -> float:
        if not (self.ran_from and self.ran_until):
            return 0.0
        return self.gpus * (self.ran_until - self.ran_from).total_seconds() / 3600

    @property
    def tasks(self) -> list[LiveTask]:
        return [self._live(task) for task in self.job.plan.tasks]

    def _live(self, task: Task) -> LiveTask:
        record = self.records.get(f"task-{task.name}", {})
        host = record.get("host") or self.records.get(f"node-{task.node}", {}).get("host")
        state, exit_code = record.get("state", "pending"), None
        if state == "exited" and not self._stopped_by_cancel(record):
            exit_code = record["exit_code"]
            state = "succeeded" if exit_code == 0 else "failed"
        elif state == "exited" or (state == "running" and self.ended):
            state = "stopped"
        restarts = record.get("restarts", 0)
        return LiveTask(
            task.name, task.role, task.index, task.gpus, state, host, exit_code, restarts
        )

    def _stopped_by_cancel(self, record: dict[str, Any]) -> bool:
        return self.outcome in (State.CANCELLED, PREEMPTED) and (record["exit_code"] or 0) < 0
