"""Links that let one person join a lab."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from jobs import access, audit
from jobs.digests import digest_of
from jobs.errors import NotFound
from jobs.models import Invitation, Lab, User
from jobs.quotas import lock

LASTS = timedelta(days=14)


def pending() -> QuerySet[Invitation]:
    return Invitation.objects.filter(expires__gt=timezone.now()).select_related("lab", "invited_by")


def behind(secret: str) -> Invitation:
    return access.one(pending().filter(digest=digest_of(secret)))


@transaction.atomic
def invite(lab: Lab, label: str, is_admin: bool, by: User) -> str:
    """Return the link. It cannot be shown again."""
    secret = secrets.token_urlsafe(24)
    invitation = lab.invitations.create(
        digest=digest_of(secret),
        label=label,
        is_admin=is_admin,
        invited_by=by,
        expires=timezone.now() + LASTS,
    )
    audit.record(by, "member.invite", f"Invited {invitation} as {invitation.role}.", lab)
    return f"{settings.MUSTER_URL}{reverse('join', args=[secret])}"


@transaction.atomic
def withdraw(invitation: Invitation, by: User) -> None:
    audit.record(
        by, "member.uninvite", f"Withdrew the invitation for {invitation}.", invitation.lab
    )
    invitation.delete()


@transaction.atomic
def accept(invitation: Invitation, user: User) -> None:
    """Someone who is already in the lab leaves the link unused, for the person it is meant for."""
    lab = lock(invitation.lab_id)
    if lab.members.contains(user):
        return
    if not pending().filter(pk=invitation.pk).delete()[0]:
        raise NotFound("This invitation has been used or withdrawn.")
    lab.memberships.create(user=user, is_admin=invitation.is_admin)
    text = f"Joined as {invitation.role}, invited by {invitation.invited_by}."
    audit.record(user, "member.join", text, lab)
