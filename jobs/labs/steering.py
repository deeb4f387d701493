"""An admin steps in: on one member's job, or by pausing a lab or a cluster."""

from typing import Any

from django.db import transaction
from django.db.models import CharField, Value
from django.db.models.functions import Concat
from django.utils import timezone

from jobs import access, audit, lifecycle, notices
from jobs.errors import invalid
from jobs.lifecycle.admission import admit
from jobs.models import Cluster, ClusterPause, Job, Lab, State, User
from jobs.quotas import lock
from jobs.quotas.limits import cluster_named
from jobs.quotas.wording import sentence


@transaction.atomic
def hold(job: Job, reason: str, by: User) -> None:
    words = f"Held by {by}: {required(reason)}"
    _change_waiting(job, hold=words, moved_up=None)
    _report(job, "job.hold", words, by)


@transaction.atomic
def release(job: Job, reason: str, by: User) -> None:
    if job.hold:
        _change_waiting(job, hold="")
        _report(job, "job.release", f"Released by {by}. {sentence(reason)}".strip(), by)


@transaction.atomic
def move_up(job: Job, reason: str, by: User) -> None:
    """To the front of the line. It must still fit the limits."""
    words = f"Moved to the front of the line by {by}: {required(reason)}"
    _change_waiting(job, hold="", moved_up=timezone.now())
    _report(job, "job.move_up", words, by)


def cancel(job: Job, reason: str, by: User) -> None:
    required(reason)
    lifecycle.cancel(job, by, reason)


@transaction.atomic
def set_pause(place: Lab | Cluster, paused: bool, notice: str, by: User) -> None:
    """While it is paused, new jobs wait in the portal. Those at the scheduler go on."""
    notice = _notice_of(paused, notice)
    rows = type(place).objects.filter(pk=place.pk).exclude(paused=paused, notice=notice)
    if rows.update(paused=paused, notice=notice):
        kind, lab = place._meta.model_name, place if isinstance(place, Lab) else None
        text = f"Paused {place}: {sentence(notice)}" if paused else f"Ended the pause of {place}."
        audit.record(by, f"{kind}.pause", text, lab)
    place.paused, place.notice = paused, notice


@transaction.atomic
def set_labs_pause(lab: Lab, cluster: str | None, paused: bool, notice: str, by: User) -> None:
    """Pause the whole lab or, given a cluster's name, only the lab's jobs for that cluster."""
    if not cluster:
        set_pause(lab, paused, notice, by)
        return
    where, notice = cluster_named(lock(lab.pk), cluster), _notice_of(paused, notice)
    if paused:
        lab.cluster_pauses.update_or_create(cluster=where, defaults={"notice": notice})
        audit.record(by, "lab.pause", f"Paused {where} for {lab}: {sentence(notice)}", lab)
    elif lab.cluster_pauses.filter(cluster=where).delete()[0]:
        audit.record(by, "lab.pause", f"Ended the pause of {where} for {lab}.", lab)


def pauses_for(user: User) -> list[str]:
    """A sentence for each pause that affects this person. Every page asks, so it is one query."""
    labs = user.labs.filter(paused=True).order_by()
    clusters = access.clusters_visible_to(user).filter(paused=True).order_by()
    rows = labs.values_list(Value("Lab"), "name", "notice").union(
        clusters.values_list(Value("Cluster"), "name", "notice"),
        ClusterPause.objects.filter(lab__members=user).values_list(
            Concat(Value("For "), "lab__name", Value(","), output_field=CharField()),
            "cluster__name",
            "notice",
        ),
    )
    return [
        f"{kind} {name} is paused, so new jobs wait. {sentence(notice)}"
        for kind, name, notice in sorted(rows)
    ]


def _notice_of(paused: bool, notice: str) -> str:
    if paused and not notice:
        raise invalid("notice", "Say why, and for how long. Everyone affected reads this.")
    return notice if paused else ""


def required(reason: str) -> str:
    if not reason:
        raise invalid("reason", "Give a reason. The job's owner reads it.")
    return sentence(reason)


def _change_waiting(job: Job, **fields: Any) -> None:
    if not lock(job.lab_id).jobs.filter(pk=job.pk, state=State.WAITING).update(**fields):
        raise invalid("", "This job is no longer waiting in the portal.")


def _report(job: Job, action: str, words: str, by: User) -> None:
    audit.record(by, action, words, job=job)
    notices.admin_acted(job, words, by)
    admit(job.lab_id)
