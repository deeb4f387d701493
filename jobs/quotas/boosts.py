"""Boosts, which raise a limit for a while, and members' requests for them."""

from datetime import timedelta
from typing import Annotated

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import BaseModel, ConfigDict, Field

from jobs import access, audit, notices
from jobs.errors import invalid
from jobs.models import Boost, Lab, QuotaRequest, Topic, User
from jobs.planning.spec import A_YEAR, Name
from jobs.quotas import messages
from jobs.quotas.limits import Count, Hours, Remark, member_named
from jobs.quotas.quota_usage import BOOSTED, Ceilings, lock

MOST_OPEN_REQUESTS = 5


class RequestSpec(BaseModel):
    """Amounts to add to the limits of the same names."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    max_gpus: Count = 0
    gpu_hours: Hours = 0
    max_walltime_minutes: Annotated[int, Field(ge=0, le=A_YEAR)] = 0
    days: float = Field(7, gt=0, le=366, description="How long it lasts, once granted.")
    reason: Remark = ""


class BoostSpec(RequestSpec):
    member: Name | None = Field(None, description="The whole lab, if left out.")


@transaction.atomic
def grant(lab: Lab, spec: BoostSpec, by: User) -> Boost:
    ceilings = Ceilings(lock(lab.pk))
    user = member_named(lab, spec.member) if spec.member else None
    amounts = _amounts_in(spec)
    for name in amounts:
        if not _is_limited(ceilings, user, name):
            raise invalid(name, _nothing_to_raise(ceilings, user, name))
    expires = timezone.now() + timedelta(days=spec.days)
    boost = lab.boosts.create(user=user, reason=spec.reason, expires=expires, **amounts)
    text = (
        f"{messages.extra(boost)} for {messages.days(spec.days)}. {messages.sentence(spec.reason)}"
    )
    audit.record(by, "boost.grant", f"Gave {user or 'the lab'} {text}".strip(), lab)
    if user and user != by:
        title = f"{by} raised your limits"
        notices.tell([user.pk], Topic.REQUEST, f"boost:{boost.pk}", title, text.strip(), lab)
    return boost


@transaction.atomic
def end(boost: Boost, by: User) -> None:
    now = timezone.now()
    if lock(boost.lab_id).boosts.filter(pk=boost.pk, expires__gt=now).update(expires=now):
        text = f"Ended the boost of {messages.extra(boost)} for {boost.user or 'the lab'}."
        audit.record(by, "boost.end", text, boost.lab)


def requests_visible_to(user: User, lab: Lab) -> QuerySet[QuotaRequest]:
    requests = lab.requests.select_related("user", "answered_by")
    return requests if access.manages(user, lab) else requests.filter(user=user)


@transaction.atomic
def ask(lab: Lab, spec: RequestSpec, user: User) -> QuotaRequest:
    ceilings = Ceilings(lock(lab.pk))
    member_named(lab, user.username)
    amounts = _amounts_in(spec)
    if not spec.reason:
        raise invalid("reason", "Say why you need it. The lab's admins read this.")
    for name in amounts:
        if not any(_is_limited(ceilings, who, name) for who in (user, None)):
            raise invalid(name, "Nothing limits this for you, so there is no need to ask.")
    if lab.requests.filter(user=user, state=QuotaRequest.Answer.OPEN).count() >= MOST_OPEN_REQUESTS:
        raise invalid("", f"You have {MOST_OPEN_REQUESTS} open requests. Wait for an answer.")
    request = lab.requests.create(user=user, days=spec.days, reason=spec.reason, **amounts)
    text = f"{messages.extra(request)} for {messages.days(spec.days)}: {spec.reason}"
    key, title = f"request:{request.pk}", f"{user} asks for more"
    notices.tell(notices.admins_of(lab), Topic.REQUEST, key, title, text, lab)
    return request


@transaction.atomic
def answer(request: QuotaRequest, approve: bool, by: User, note: str = "") -> None:
    """Giving the same answer twice changes nothing."""
    lab = lock(request.lab_id)
    request.refresh_from_db()
    state = QuotaRequest.Answer.APPROVED if approve else QuotaRequest.Answer.DECLINED
    if request.state == state:
        return
    if request.state != QuotaRequest.Answer.OPEN:
        raise invalid("", f"{request.answered_by} has already {request.state} this request.")
    request.state, request.answered_by, request.note = state, by, note
    request.save()
    if approve:
        _fulfil(request, Ceilings(lab))
    text = f"{messages.extra(request)} for {messages.days(request.days)}. {messages.sentence(note)}"
    entry = f"{state.label} the request of {request.user}: {text}".strip()
    audit.record(by, "request.answer", entry, lab)
    key, title = f"answer:{request.pk}", f"{by} {state} your request"
    notices.tell([request.user_id], Topic.REQUEST, key, title, text.strip(), lab)


def raises_the_lab(request: QuotaRequest, ceilings: Ceilings) -> dict[str, float]:
    """What the lab's own limits must gain, or the member could not use what they asked for."""
    gains = {}
    for name, asked in _amounts_in(request).items():
        own, shared = (getattr(ceilings.quota(who), name) for who in (request.user_id, None))
        if own is None and not _is_limited(ceilings, request.user, name):
            gains[name] = asked
        elif own is not None and shared is not None and own + asked > shared:
            gains[name] = min(asked, own + asked - shared)
    return gains


def _fulfil(request: QuotaRequest, ceilings: Ceilings) -> None:
    asked = _amounts_in(request)
    own = {name: asked[name] for name in asked if _is_limited(ceilings, request.user, name)}
    expires = timezone.now() + timedelta(days=request.days)
    for user, amounts in ((request.user, own), (None, raises_the_lab(request, ceilings))):
        if amounts:
            reason = request.reason if user else f"Asked for by {request.user}"
            request.lab.boosts.create(user=user, reason=reason, expires=expires, **amounts)


def _amounts_in(more: RequestSpec | QuotaRequest) -> dict[str, float]:
    if amounts := {name: getattr(more, name) for name in BOOSTED if getattr(more, name)}:
        return amounts
    raise invalid("max_gpus", "Give an amount: more GPUs, more GPU-hours or more walltime.")


def _nothing_to_raise(ceilings: Ceilings, user: User | None, name: str) -> str:
    if user and _is_limited(ceilings, None, name):
        return f"Only the lab's limit holds {user} here. Give the boost to the whole lab."
    return f"{user or 'The lab'} has no such limit to raise."


def _is_limited(ceilings: Ceilings, user: User | None, name: str) -> bool:
    places = (None, *ceilings.limited_clusters)
    quotas = (ceilings.quota(user.pk if user else None, cluster) for cluster in places)
    return any(getattr(quota, name) is not None for quota in quotas)
