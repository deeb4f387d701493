"""Muster's rules for django-allauth. Nobody can sign up: an admin adds or invites each person."""

from typing import Any, NoReturn

from allauth.account.adapter import DefaultAccountAdapter
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialLogin
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme

from jobs.models import User


class PasswordRules(DefaultAccountAdapter):  # type: ignore[misc]
    error_messages = {
        **DefaultAccountAdapter.error_messages,
        "email_password_mismatch": "That email and password do not match.",
        "username_password_mismatch": "That username and password do not match.",
        "too_many_login_attempts": "Too many failed attempts. Try again in five minutes.",
    }

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def is_safe_url(self, url: str) -> bool:
        """allauth would also lead to any allowed host, and those include the visitor's loopback."""
        return url_has_allowed_host_and_scheme(url, allowed_hosts=None)

    def add_message(self, *args: Any, **kwargs: Any) -> None:
        """The page already shows who is signed in."""

    def respond_user_inactive(self, request: HttpRequest, user: User) -> HttpResponse:
        return turned_away(request, "This account has been deactivated. Ask a site admin.")


class CampusRules(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def pre_social_login(self, request: HttpRequest, login: SocialLogin) -> None:
        """Tie a campus identity, the first time, to the person whom an admin gave its address."""
        if login.state.get("process") == "connect" and request.user.is_authenticated:
            if login.is_existing and login.user != request.user:
                _stop(request, "That campus account already belongs to someone else here.")
        elif not login.is_existing:
            login.connect(request, _expected_person(request, login))

    def get_connect_redirect_url(self, request: HttpRequest, account: object) -> str:
        return "/account"

    def on_authentication_error(self, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        _stop(request, "The campus sign-in was cancelled, or did not finish. Try again.")


def turned_away(request: HttpRequest, reason: str) -> HttpResponse:
    messages.error(request, reason)
    return redirect("account" if request.user.is_authenticated else "account_login")


def _expected_person(request: HttpRequest, login: SocialLogin) -> User:
    address = next((each.email for each in login.email_addresses if each.verified), None)
    if not address:
        _stop(request, "Your campus did not confirm your email address. Ask an admin for a link.")
    # Whoever typed another's address as their own would otherwise get that person as a guest.
    people = User.objects.filter(email__iexact=address, typed_own_email=False)
    found = list(people.exclude(socialaccount__isnull=False)[:2])
    if len(found) != 1:
        _stop(request, f"No account here is waiting for {address}. Ask an admin for a link.")
    return found[0]


def _stop(request: HttpRequest, reason: str) -> NoReturn:
    raise ImmediateHttpResponse(turned_away(request, reason))
