"""What a person sees on meeting a limit, and how their pages catch up afterwards."""

from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from jobs.upkeep import old_logs
from portal.http import open_streams, rate_limits
from tests.harness.machine import wait_for
from tests.harness.projects import add_project
from tests.harness.site import change, end, write_log

pytestmark = pytest.mark.slow
TOO_MANY = "Too many requests in one minute. Try again in 3 s."


@pytest.fixture(autouse=True)
def refusals_are_meant(browser_errors):
    yield
    browser_errors[:] = [error for error in browser_errors if "429" not in error]


@pytest.fixture
def limited(site, cast, settings, monkeypatch):
    monkeypatch.setattr(rate_limits, "time", SimpleNamespace(time=lambda: 57.0))

    @contextmanager
    def limit():
        settings.MUSTER_REQUESTS_A_MINUTE = 1
        site.api(cast.bob).get(f"{site.url}/api/v1/storage")
        yield
        settings.MUSTER_REQUESTS_A_MINUTE = 0

    return limit


def test_the_form_names_the_limit_and_its_preview_catches_up(site, cast, page, limited):
    script = add_project(cast.bob, {"train.py": "print(1)\n"}).script
    site.visit(page, cast, cast.bob, f"/jobs/new?script={script.pk}")
    arguments = page.get_by_label("Arguments", exact=True)
    arguments.fill("--n 3")
    expect(page.locator("#preview")).to_contain_text("--n 3")
    with limited():
        arguments.fill("--n 4")
        expect(page.locator("#limited")).to_contain_text(TOO_MANY)
        page.get_by_role("button", name="Submit job").click()
        expect(page.locator("#not-sent")).to_have_text(f"Nothing was sent. {TOO_MANY}")
    expect(page.locator("#preview")).to_contain_text("--n 4")
    expect(page.locator("#limited")).to_be_hidden()
    assert not cast.bob.jobs.exists()


def test_a_search_of_a_log_waits_for_the_limit(site, cast, page, limited):
    write_log(job := cast.job(), "worker-0", "wheat\nchaff\n")
    site.visit(page, cast, cast.bob, job.get_absolute_url())
    with limited():
        page.get_by_label("Search the whole log").fill("wheat")
        expect(page.locator("#limited")).to_be_visible()
    expect(page.locator(".line-text")).to_have_text(["wheat"])


def test_curves_that_were_refused_are_asked_for_again(site, cast, page):
    """Injected, since a real limit may meet another request first, and the curves then rest."""
    refused = []

    def refuse(route):
        refused.append(route.request.url)
        route.fulfill(status=429, headers={"Retry-After": "1"})

    page.route("**/metrics/charts/", refuse, times=1)
    with page.expect_response(lambda answer: answer.url in refused and answer.ok) as answer:
        site.visit(page, cast, cast.bob, f"/jobs/{cast.job().pk}/metrics/")
    assert answer.value.json()["live"]
    expect(page.locator("#limited")).to_be_hidden()


def test_only_the_tab_without_a_stream_is_told_so(site, cast, new_page, settings):
    settings.MUSTER_PERSON_STREAMS = 1
    job, served, refused = cast.job(), new_page(), new_page()
    site.visit(served, cast, cast.bob, job.get_absolute_url())
    wait_for(lambda: open_streams.count_of(cast.bob.pk))
    site.visit(refused, cast, cast.bob, job.get_absolute_url())
    expect(refused.locator("#job-notes")).to_contain_text("This page has stopped updating")

    change(job, warnings={"disk": "The disk is nearly full."})
    expect(served.locator("#job-notes")).to_contain_text("The disk is nearly full.")
    expect(served.locator("#job-notes")).not_to_contain_text("stopped updating")
    served.close()
    expect(refused.locator("#job-notes")).not_to_contain_text("stopped updating")


def test_a_log_that_was_deleted_to_free_space_says_so(site, cast, page):
    write_log(job := cast.job(), "worker-0", "hello\n")
    end(job)
    change(job.attempt, is_followed=False, started=job.ended)
    assert old_logs.delete_own(cast.bob, days=0) == 1
    site.visit(page, cast, cast.bob, job.get_absolute_url())
    expect(page.locator(".log-empty")).to_contain_text("copy of this log has been deleted")
