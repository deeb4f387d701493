import pytest
from django.test import Client
from pytest_django.asserts import assertContains, assertNotContains

from jobs.models import User
from portal.accounts import links
from portal.accounts.models import ApiToken, SignInLink

PASSWORD = "seven green kites"
NEW = {"new_password1": "nine blue lanterns", "new_password2": "nine blue lanterns"}


@pytest.fixture
def bob(cast):
    cast.bob.set_password(PASSWORD)
    cast.bob.save()
    return cast.bob


def sign_in(client, login="bob", password=PASSWORD, **more):
    return client.post("/accounts/login/", {"login": login, "password": password, **more})


def is_signed_in(client):
    return client.get("/account").status_code == 200


@pytest.mark.parametrize("login", ["bob", " Bob ", "BOB@example.edu"])
def test_a_person_signs_in_by_username_or_email_and_goes_where_they_were_going(client, bob, login):
    assert sign_in(client, login, next="/account").url == "/account"
    assert is_signed_in(client)
    client.post("/accounts/logout/")
    assert not is_signed_in(client)


def test_a_nul_in_the_username_is_an_error_and_not_a_crash(client, bob):
    assertContains(sign_in(client, "b\0b"), "Null characters")


def test_after_five_wrong_passwords_even_the_right_one_must_wait(client, bob):
    for _ in range(5):
        assertContains(sign_in(client, password="wrong"), "do not match")
    assertContains(sign_in(client), "Too many failed attempts")
    assert not is_signed_in(client)


def test_nobody_can_sign_up(client, cast):
    assert client.get("/accounts/signup/").status_code == 404
    assertNotContains(client.get("/accounts/login/"), "signup")


def test_a_deactivated_person_is_told_so(client, bob):
    User.objects.filter(pk=bob.pk).update(is_active=False)
    assertContains(client.get(sign_in(client).url), "has been deactivated")


def test_a_newcomer_sets_a_password_without_an_old_one(cast):
    cast.browser(cast.carol).post("/account/password", NEW)
    client = Client()
    sign_in(client, "carol", NEW["new_password1"])
    assert is_signed_in(client)


def test_a_weak_password_is_refused(cast):
    weak = dict.fromkeys(NEW, "short")
    reply = cast.browser(cast.carol).post("/account/password", weak)
    assertContains(reply, "too short", status_code=422)


def test_changing_a_password_needs_the_old_one_and_signs_other_browsers_out(cast, bob):
    here, elsewhere = cast.browser(bob), cast.browser(bob)
    assert here.post("/account/password", NEW).status_code == 422
    assert here.post("/account/password", {"old_password": PASSWORD, **NEW}).status_code == 302
    assert is_signed_in(here)
    assert not is_signed_in(elsewhere)


def test_a_link_stands_in_for_a_forgotten_password_once(client, bob):
    client.get(SignInLink.issue(bob))
    assert client.post("/account/password", NEW).status_code == 302
    assert client.post("/account/password", NEW).status_code == 422


def test_a_link_used_long_ago_does_not(client, bob, monkeypatch):
    client.get(SignInLink.issue(bob))
    monkeypatch.setattr(links, "ARRIVAL_SECONDS", 0)
    assert client.post("/account/password", NEW).status_code == 422


def test_a_person_cannot_take_another_persons_address(cast):
    bob = cast.browser(cast.bob)
    refused = bob.post("/account/profile", {"email": "Alice@example.edu"})
    assertContains(refused, "already has that address", status_code=422)
    bob.post("/account/profile", {"first_name": "Bob", "email": "b@example.edu"})
    assert User.objects.get(email="b@example.edu").first_name == "Bob"


def test_a_token_is_shown_once_and_works_until_it_is_revoked(cast):
    bob = cast.browser(cast.bob)
    made = bob.post("/account/tokens", {"name": "laptop"})
    secret = made.context["new_token"].partition("MUSTER_TOKEN=")[2]
    api = Client(headers={"Authorization": f"Bearer {secret}"})
    assert "no-store" in made["Cache-Control"]
    assert secret not in str(ApiToken.objects.values().get())
    assertNotContains(bob.get("/account"), secret)

    revoke = f"/account/tokens/{ApiToken.objects.get().pk}/revoke"
    assert cast.browser(cast.alice).post(revoke).status_code == 404
    assert api.get("/api/v1/scripts").status_code == 200
    bob.post(revoke)
    assert api.get("/api/v1/scripts").status_code == 401
