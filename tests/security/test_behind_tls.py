import subprocess
import sys

import pytest
import requests

from tests.harness.portal import ROOT, Portal

pytestmark = pytest.mark.slow

PUBLIC = "muster.example.edu"


@pytest.fixture(scope="module")
def proxied():
    with Portal(MUSTER_URL=f"https://{PUBLIC}") as portal:
        yield portal.start()


def get(portal, path, **headers):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(portal.url + path, headers=headers, allow_redirects=False)


def test_djangos_own_deployment_check_is_clean(proxied):
    command = [sys.executable, ROOT / "manage.py", "check", "--deploy", "--fail-level", "DEBUG"]
    done = subprocess.run(command, env=proxied.env, capture_output=True, text=True)
    assert done.stdout + done.stderr == "System check identified no issues (0 silenced).\n"


@pytest.mark.parametrize(
    "path", ["/accounts/login/", "/", "/static/css/muster.css", "/api/v1/jobs", "/x"]
)
def test_every_kind_of_response_is_guarded(proxied, path):
    headers = get(proxied, path, Host=PUBLIC, **{"X-Forwarded-Proto": "https"}).headers
    assert headers["Strict-Transport-Security"].startswith("max-age=31536000")
    assert headers["Content-Security-Policy"].startswith("default-src 'self';")
    assert "unsafe" not in headers["Content-Security-Policy"]
    assert headers["X-Content-Type-Options"] == "nosniff"
    assert headers["Referrer-Policy"] == "strict-origin"


def test_cookies_stay_with_this_host_and_off_plain_http(proxied):
    link = proxied.link("admin").removeprefix(f"https://{PUBLIC}")
    cookies = get(proxied, link, Host=PUBLIC).raw.headers.getlist("Set-Cookie")
    assert {each.partition("=")[0] for each in cookies} == {"__Host-sessionid", "__Host-csrftoken"}
    assert all("Secure" in each and "HttpOnly" in each and "Lax" in each for each in cookies)


def test_only_what_the_proxy_took_over_plain_http_is_redirected(proxied):
    plain = get(proxied, "/jobs/", Host=PUBLIC, **{"X-Forwarded-Proto": "http"})
    assert (plain.status_code, plain.headers["Location"]) == (301, f"https://{PUBLIC}/jobs/")
    assert get(proxied, "/healthz").status_code == 200
    assert get(proxied, "/accounts/login/", Host=PUBLIC).status_code == 200


def test_another_host_name_is_refused(proxied):
    assert get(proxied, "/accounts/login/", Host="elsewhere.invalid").status_code == 400


def test_no_other_user_of_the_machine_can_read_what_it_keeps(proxied):
    assert not [path for path in proxied.data.rglob("*") if path.stat().st_mode & 0o077]
