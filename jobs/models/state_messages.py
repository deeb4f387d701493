"""A job's state, in words for a person."""

from typing import TYPE_CHECKING, NamedTuple

from django.utils import timezone
from django.utils.text import capfirst

from jobs.models.clusters import Condition
from jobs.models.states import Reason, State
from jobs.planning.values import format_minutes, format_seconds

if TYPE_CHECKING:
    from jobs.models.attempts import Attempt
    from jobs.models.jobs import Job

CONNECTION_ADVICE = {
    Condition.UNREACHABLE: "Muster cannot reach {cluster} and keeps trying.",
    Condition.SIGN_IN_NEEDED: "{cluster} refused the login. Connect again on the Clusters page.",
    Condition.NEW: "Connect the account for {cluster} on the Clusters page.",
    Condition.UNKNOWN_HOST_KEY: "{cluster} showed a host key that a site admin must approve.",
}
STOP_LABELS: dict[str, str] = {Reason.RECLAIMED: "Being preempted", Reason.IDLE: "Stopping"}


class Note(NamedTuple):
    """Something shown beside the state, which does not change it."""

    key: str
    label: str
    message: str


def summary(job: "Job") -> str:
    if not job.is_active:
        return _ending(job)
    trouble = [f"{note.label}: {note.message}" for note in _connection(job) + _files(job)]
    return " ".join([_under_way(job), *trouble])


def success(attempt: "Attempt") -> str:
    span = attempt.ran_for
    took = f" in {format_seconds(max(round(span.total_seconds()), 1))}" if span else ""
    return f"Succeeded{took} on {_size(attempt.job)}."


def conditions(job: "Job") -> list[Note]:
    if not job.is_active:
        return []
    notes = _stop(job.attempt) + _connection(job) + _files(job)
    if job.attempt.is_stuck:
        notes.append(Note("needs_attention", "Needs attention", _queue_reason(job.attempt)))
    return notes


def stop_cause(attempt: "Attempt") -> str:
    """Why the portal asked it to stop, as a sentence."""
    cause = attempt.stop_message or capfirst(Reason(attempt.stop_cause).label)
    return f"{cause.rstrip('.')}."


def _stop(attempt: "Attempt") -> list[Note]:
    if not attempt.stop_asked_at or attempt.cancel_asked_at:
        return []
    job = attempt.job
    if attempt.verdict or attempt.left_at or attempt.cancel_sent_at:
        step = f"Muster is waiting for it to leave {job.cluster}."
    elif job.state == State.RUNNING:
        step = f"Its tasks get {job.plan.notice_seconds} s to save."
    else:
        step = "It has not started, and is being withdrawn."
    then = " It will resume by itself." if attempt.stop_cause == Reason.RECLAIMED else ""
    return [
        Note("stopping", STOP_LABELS[attempt.stop_cause], f"{stop_cause(attempt)} {step}{then}")
    ]


def _connection(job: "Job") -> list[Note]:
    condition = Condition(job.account.condition)
    if advice := CONNECTION_ADVICE.get(condition):
        return [
            Note(condition.value, job.account.condition_label, advice.format(cluster=job.cluster))
        ]
    if job.account.poll_problem and job.state != State.WAITING:
        message = f"The scheduler on {job.cluster} is not answering, and Muster keeps asking."
        return [Note(Condition.UNREACHABLE.value, Condition.UNREACHABLE.label, message)]
    return []


def _files(job: "Job") -> list[Note]:
    if not job.attempt.unreadable_since or job.account.condition != Condition.FINE:
        return []
    message = (
        f"The file system on {job.cluster} is not answering, so logs and results are delayed. "
        "Muster keeps trying, and the job can still be cancelled."
    )
    return [Note("files_unreadable", "Files unreadable", message)]


def _under_way(job: "Job") -> str:
    attempt = job.attempt
    if attempt.cancel_asked_at:
        return f"Cancelling: waiting for {job.cluster} to stop it."
    if stop := _stop(attempt):
        return f"{stop[0].label}: {stop[0].message}"
    if job.state == State.WAITING:
        since = "Preempted, and resumes by itself. " if attempt.follows_a_reclaim else ""
        return since + (job.waiting_for or "Waiting for its turn in the portal.")
    if job.state == State.SUBMITTING:
        doubtful = attempt.missed_polls or attempt.scheduler_reason
        return f"{'Confirming the submission' if doubtful else 'Submitting'} to {job.cluster}."
    if attempt.left_at or attempt.verdict:
        return "Finishing: reading its last logs and records."
    if attempt.is_stuck and attempt.retry_due:
        return f"Retrying: {job.cluster} will be asked to release it as soon as it can be reached."
    if attempt.is_stuck:
        return f"Needs attention: {_queue_reason(attempt)}"
    if job.state == State.QUEUED:
        return _queue_reason(attempt)
    if not any(name.startswith("task-") for name in attempt.records):
        return f"Setting up the environment on {_size(job)}."
    return f"Running on {_size(job)}."


def _queue_reason(attempt: "Attempt") -> str:
    sentence = attempt.explanation.rstrip(".") or f"Queued on {attempt.job.cluster}"
    if attempt.expected_start and (wait := attempt.expected_start - timezone.now()).days >= 0:
        minutes = max(round(wait.total_seconds() / 60), 1)
        sentence += f", expected to start in about {format_seconds(60 * minutes)}"
    if attempt.scheduler_reason and attempt.scheduler_reason not in sentence:
        sentence += f" ({attempt.scheduler_reason})"
    return f"{sentence}."


def _ending(job: "Job") -> str:
    if job.state == State.SUCCEEDED:
        return success(job.attempt)
    if job.reason == Reason.IDLE:
        return f"Stopped by Muster: {stop_cause(job.attempt)}"
    if job.state == State.CANCELLED:
        return _cancelled(job.attempt)
    if job.diagnosis:
        return str(job.diagnosis["message"])
    if job.state == State.TIMED_OUT:
        return f"Stopped at its time limit of {format_minutes(job.walltime_minutes)}."
    if job.state == State.LOST:
        return "Lost: it left the queue with no record of how it ended."
    return f"Failed because {Reason(job.reason or Reason.TASK).label}."


def _cancelled(attempt: "Attempt") -> str:
    if not attempt.cancel_asked_at:
        return "Cancelled on the cluster, from outside Muster."
    if attempt.cancel_reason:
        return f"Cancelled: {attempt.cancel_reason.rstrip('.')}."
    by_owner = attempt.cancelled_by_id == attempt.job.owner_id
    return f"Cancelled by {attempt.job.owner if by_owner else 'an admin'}."


def _size(job: "Job") -> str:
    nodes = _count(job.plan_data["nodes"], "node")
    return f"{nodes} with {_count(gpus, 'GPU')}" if (gpus := job.attempt.gpus) else nodes


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
