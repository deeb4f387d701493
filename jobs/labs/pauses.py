"""Pausing a lab or a cluster. New jobs then wait in the portal, and the rest go on."""

from django.db import transaction
from django.db.models import CharField, Value
from django.db.models.functions import Concat

from jobs import access, audit
from jobs.errors import invalid
from jobs.models import Cluster, ClusterPause, Lab, User
from jobs.quotas import lock
from jobs.quotas.limits import cluster_named
from jobs.quotas.messages import sentence


@transaction.atomic
def set_pause(place: Lab | Cluster, paused: bool, notice: str, by: User) -> None:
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
