"""Secrets that let a person in. Each is shown once, and only its hash is kept."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from jobs.hashing import digest_of
from jobs.models import User

LINK_LASTS = timedelta(days=3)


class ApiToken(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="api_tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    created = models.DateTimeField(auto_now_add=True)
    last_used = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return self.name

    @classmethod
    def issue(cls, user: User, name: str) -> str:
        secret = f"muster_{secrets.token_urlsafe(32)}"
        cls.objects.create(user=user, name=name, digest=digest_of(secret))
        return secret

    @classmethod
    def use(cls, secret: str) -> "ApiToken | None":
        tokens = cls.objects.filter(digest=digest_of(secret), user__is_active=True)
        token, now = tokens.select_related("user").first(), timezone.now()
        if token and (not token.last_used or now - token.last_used > timedelta(minutes=1)):
            cls.objects.filter(pk=token.pk).update(last_used=now)
        return token


class SignInLink(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires = models.DateTimeField()

    def __str__(self) -> str:
        return f"A sign-in link for {self.user}"

    @classmethod
    def issue(cls, user: User) -> str:
        secret = secrets.token_urlsafe(32)
        cls.objects.create(user=user, digest=digest_of(secret), expires=timezone.now() + LINK_LASTS)
        return f"{settings.MUSTER_URL}{reverse('sign_in_link', args=[secret])}"

    @classmethod
    def use(cls, secret: str) -> User | None:
        links = cls.objects.filter(digest=digest_of(secret), expires__gt=timezone.now())
        link = links.filter(user__is_active=True).select_related("user").first()
        # Of two requests at once, only one deletes the row.
        return link.user if link and links.delete()[0] else None
