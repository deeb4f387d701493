"""Against a real OpenID Connect provider on loopback."""

from urllib.parse import urlsplit

import environ
import oidc_provider_mock
import pytest
import requests
from django.test import Client
from pytest_django.asserts import assertContains

from jobs.models import User
from portal.accounts import campus
from tests.harness.machine import free_port

pytestmark = pytest.mark.slow
START = "/accounts/oidc/campus/login/"


@pytest.fixture(scope="module")
def issuer():
    with pytest.MonkeyPatch.context() as patch, oidc_provider_mock.run_server_in_thread() as server:
        patch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
        patch.setenv("no_proxy", "localhost,127.0.0.1")
        yield f"http://localhost:{server.server_port}"


@pytest.fixture(autouse=True)
def configure(cast, issuer, settings, monkeypatch):
    def apply(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"MUSTER_OIDC_{name}", value)
        settings.SOCIALACCOUNT_PROVIDERS = campus.providers(environ.Env())

    apply(ISSUER=f"{issuer}/", CLIENT_ID="muster", CLIENT_SECRET="secret", NAME="Example ID")
    return apply


def visit_campus(client, subject, query="", answer=None, **claims):
    """Sign in at the provider, and return the portal's page that this leads to."""
    address = client.get(START + query).url
    requests.put(f"http://{urlsplit(address).netloc}/users/{subject}", json=claims, timeout=30)
    reply = requests.post(address, answer or {"sub": subject}, allow_redirects=False, timeout=30)
    return client.get(reply.headers["Location"], follow=True)


def signed_in(client):
    reply = client.get("/account")
    return reply.context["user"].username if reply.status_code == 200 else None


def test_a_person_is_found_by_address_once_and_by_identity_afterwards(client):
    assertContains(client.get("/accounts/login/"), "Sign in with Example ID")
    first = visit_campus(
        client, "1", "?next=/account", email="Bob@example.edu", email_verified=True
    )
    assertContains(first, "Signed in as bob")
    later = Client()
    visit_campus(later, "1", email="renamed@example.edu", email_verified=True)
    assert signed_in(later) == "bob"


def test_an_address_given_to_someone_new_does_not_open_the_old_account(client):
    visit_campus(Client(), "1", email="bob@example.edu", email_verified=True)
    visit_campus(client, "2", email="bob@example.edu", email_verified=True)
    assert signed_in(client) is None


def test_a_stranger_from_the_campus_gets_no_account(client):
    reply = visit_campus(client, "3", email="erin@example.edu", email_verified=True)
    assertContains(reply, "No account here is waiting for erin@example.edu")
    assert User.objects.count() == 5


def test_an_unconfirmed_address_counts_only_where_the_site_trusts_its_provider(client, configure):
    assertContains(visit_campus(client, "4", email="bob@example.edu"), "did not confirm")
    configure(TRUST_EMAIL="true")
    visit_campus(client, "4", email="bob@example.edu")
    assert signed_in(client) == "bob"


def test_an_address_that_a_person_typed_must_be_connected_from_their_account(cast, client):
    claims = {"email": "b@example.edu", "email_verified": True}
    bob = cast.browser(cast.bob)
    bob.post("/account/profile", {"email": claims["email"]})
    visit_campus(client, "5", **claims)
    assert signed_in(client) is None

    assertContains(visit_campus(bob, "5", "?process=connect", **claims), "Connected")
    visit_campus(client, "5", **claims)
    assert signed_in(client) == "bob"
    taken = visit_campus(cast.browser(cast.carol), "5", "?process=connect", **claims)
    assertContains(taken, "belongs to someone else")


def test_a_deactivated_person_stays_out(client):
    User.objects.filter(username="bob").update(is_active=False)
    reply = visit_campus(client, "6", email="bob@example.edu", email_verified=True)
    assertContains(reply, "has been deactivated")


def test_declining_at_the_provider_leads_back_to_the_sign_in_page(client):
    assertContains(visit_campus(client, "7", answer={"action": "deny"}), "was cancelled")


def test_a_provider_that_is_down_is_reported(client, configure):
    configure(ISSUER=f"http://127.0.0.1:{free_port()}")
    assertContains(client.get(START, follow=True), "is not answering")
