from django.test import Client
from pytest_django.asserts import assertContains

from portal.pages import dashboard


def test_an_unknown_address_leads_back_to_the_dashboard(cast):
    assertContains(cast.browser(cast.bob).get("/nowhere"), "Go to the dashboard", status_code=404)


def test_an_unknown_host_name_points_to_the_setting(cast, client):
    assertContains(client.get("/", headers={"Host": "elsewhere"}), "MUSTER_URL", status_code=400)


def test_a_form_without_its_token_has_expired(cast):
    reply = Client(enforce_csrf_checks=True).post("/accounts/login/")
    assertContains(reply, "That form has expired", status_code=403)


def test_guessing_at_the_old_password_is_slowed_down(cast):
    bob = cast.browser(cast.bob)
    replies = [bob.post("/account/password") for _ in range(6)]
    assertContains(replies[-1], "Too many attempts", status_code=429)


def test_a_crash_gets_a_page_too(cast, monkeypatch):
    monkeypatch.setattr(dashboard, "next_step", None)
    bob = cast.browser(cast.bob)
    bob.raise_request_exception = False
    assertContains(bob.get("/"), "Something went wrong", status_code=500)
