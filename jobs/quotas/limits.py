"""Setting limits: from the site file, the pages and the API."""

from typing import Annotated

from django.db import transaction
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from jobs import audit
from jobs.errors import invalid
from jobs.models import Cluster, Lab, Limit, Period, User
from jobs.planning.messages import Text
from jobs.planning.spec import A_YEAR, Name
from jobs.quotas import messages
from jobs.quotas.quota_usage import AMOUNTS, lock

Count = Annotated[int, Field(ge=0, le=1_000_000)]
Hours = Annotated[float, Field(ge=0, le=1_000_000_000, allow_inf_nan=False)]
Remark = Annotated[Text, Field(max_length=500), AfterValidator(str.strip)]
Minutes = Annotated[int, Field(ge=1, le=A_YEAR)]


class Amounts(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    max_gpus: Count | None = Field(None, description="At once.")
    gpu_hours: Hours | None = Field(None, description="For each period.")
    max_walltime_minutes: Minutes | None = None
    max_waiting: Count | None = Field(None, description="Jobs waiting in the portal.")


class LimitSpec(Amounts):
    """One limit, whole: it replaces the one for the same people and cluster."""

    member: Name | None = Field(None, description="An exception for this member.")
    each_member: bool = Field(False, description="The default for members, not the lab's total.")
    cluster: Name | None = Field(None, description="Count only the use of this cluster.")


class LabLimits(Amounts):
    """The keys of a lab in the site file."""

    member_max_gpus: Count | None = None
    member_gpu_hours: Hours | None = None
    member_max_walltime_minutes: Minutes | None = None
    member_max_waiting: Count | None = None
    period: Period | None = None
    count_outside_jobs: bool | None = None
    limits: list[LimitSpec] = []


@transaction.atomic
def set_limits(lab: Lab, stated: LabLimits) -> None:
    """Apply the site file. What it has never stated stays as the lab's admins set it."""
    lab = lock(lab.pk)
    keys = stated.model_fields_set | set(lab.site_file_keys)
    for prefix in ("", "member_"):
        limit = proposed(lab, LimitSpec(each_member=bool(prefix)))
        before = current(limit)
        for name in AMOUNTS:
            source, key = (stated, prefix + name) if prefix + name in keys else (before, name)
            setattr(limit, name, getattr(source, key))
        _store(limit, by=None)
    for spec in stated.limits:
        _store(proposed(lab, spec), by=None)
    set_rules(lab, stated.period, stated.count_outside_jobs, by=None)
    Lab.objects.filter(pk=lab.pk).update(site_file_keys=sorted(stated.model_fields_set))


@transaction.atomic
def set_limit(lab: Lab, spec: LimitSpec, by: User) -> None:
    """Jobs that have left the waiting line go on, whatever the new limit is."""
    _store(proposed(lock(lab.pk), spec), by)


@transaction.atomic
def set_rules(
    lab: Lab, period: str | None, count_outside_jobs: bool | None, by: User | None
) -> None:
    """None leaves a rule as it is."""
    lab = lock(lab.pk)
    if period not in (None, lab.period):
        Lab.objects.filter(pk=lab.pk).update(period=period)
        audit.record(by, "lab.period", f"Made budgets last a {period}, not a {lab.period}.", lab)
    if count_outside_jobs not in (None, lab.count_outside_jobs):
        Lab.objects.filter(pk=lab.pk).update(count_outside_jobs=count_outside_jobs)
        text = f"{'Began' if count_outside_jobs else 'Stopped'} counting outside jobs."
        audit.record(by, "lab.outside_jobs", text, lab)


def proposed(lab: Lab, spec: LimitSpec) -> Limit:
    """The limit that `spec` describes, unsaved."""
    if spec.member and spec.each_member:
        raise invalid("member", "A limit is for one member or for each member, not both.")
    scope = Limit.Scope.EACH_MEMBER if spec.each_member else Limit.Scope.LAB
    return Limit(
        lab=lab,
        scope=Limit.Scope.MEMBER if spec.member else scope,
        user=member_named(lab, spec.member) if spec.member else None,
        cluster=cluster_named(lab, spec.cluster) if spec.cluster else None,
        **spec.model_dump(include=set(AMOUNTS)),
    )


def current(limit: Limit) -> Limit:
    """The saved limit for the same people and cluster, or an empty one."""
    same = {"lab": limit.lab, "scope": limit.scope, "user": limit.user, "cluster": limit.cluster}
    return Limit.objects.filter(**same).first() or Limit(**same)


def member_named(lab: Lab, name: str) -> User:
    if user := lab.members.filter(username=name).first():
        return user
    raise invalid("member", f"{name} is not a member of {lab}.")


def _describe(limit: Limit) -> str:
    amounts = [(name, getattr(limit, name)) for name in AMOUNTS]
    return ", ".join(messages.amount(*pair) for pair in amounts if pair[1] is not None) or "none"


def cluster_named(lab: Lab, name: str) -> Cluster:
    if cluster := lab.clusters.filter(name=name).first():
        return cluster
    raise invalid("cluster", f"{lab} does not use a cluster named {name}.")


def _store(limit: Limit, by: User | None) -> None:
    before = current(limit)
    if all(getattr(limit, name) == getattr(before, name) for name in AMOUNTS):
        return
    limit.pk = before.pk
    if any(getattr(limit, name) is not None for name in AMOUNTS):
        limit.save()
    else:
        limit.delete()
    text = f"Set the limits of {limit} to {_describe(limit)} (before: {_describe(before)})."
    audit.record(by, "limit.set", text, limit.lab)
