from datetime import timedelta

from django.utils import timezone

from portal.accounts.models import ApiToken, SignInLink


def signed_in_as(client):
    return client.session.get("_auth_user_id")


def test_a_link_signs_in_once(cast, client):
    link = SignInLink.issue(cast.bob)
    client.get(link)
    assert signed_in_as(client) == str(cast.bob.pk)

    client.logout()
    client.get(link)
    assert signed_in_as(client) is None


def test_an_expired_link_does_not_sign_in(cast, client):
    link = SignInLink.issue(cast.bob)
    SignInLink.objects.update(expires=timezone.now() - timedelta(seconds=1))
    client.get(link)
    assert signed_in_as(client) is None


def test_a_token_is_kept_only_as_a_hash(cast):
    secret = ApiToken.issue(cast.bob, "laptop")
    assert ApiToken.use(secret).user == cast.bob
    assert secret not in str(list(ApiToken.objects.values()))


def test_a_deactivated_person_has_no_way_in(cast):
    secret, link = ApiToken.issue(cast.bob, "laptop"), SignInLink.issue(cast.bob)
    cast.bob.is_active = False
    cast.bob.save()
    assert ApiToken.use(secret) is None
    assert SignInLink.use(link.rpartition("/")[2]) is None
