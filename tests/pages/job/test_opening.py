"""What opening a job page asks of the portal. benchmarks.rig.viewers.Page makes these requests."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from portal.http import job_watch, open_streams
from tests.harness.site import change, write_log

FETCHED = """performance.getEntriesByType("resource").filter((each) => each.transferSize)
    .map((each) => new URL(each.name).pathname)"""


@pytest.mark.slow
def test_it_takes_a_page_and_a_stream_and_misses_no_change_between_them(site, cast, page):
    job = cast.job()
    address, asked = f"/jobs/{job.pk}/", []
    page.on("request", lambda request: asked.append(urlsplit(request.url).path))
    site.visit(page, cast, cast.bob, address)
    page.goto("about:blank")
    asked.clear()
    page.goto(site.url + address)
    write_log(job, "worker-0", "one\n")
    expect(page.locator(".line-text")).to_have_text(["one"])
    assert [path for path in page.evaluate(FETCHED) if path.endswith((".js", ".css"))] == []
    assert [path for path in asked if path.startswith(address)] == [address, f"{address}live/"]

    page.evaluate("document.getElementById('job-head').isUntouched = true")
    change(job, warnings={"a": "First warning."})
    expect(page.locator("#job-notes")).to_contain_text("First warning.")
    assert page.evaluate("document.getElementById('job-head').isUntouched")

    def change_it_first(route):
        change(job, warnings={"a": "Second warning."})
        route.continue_()

    page.route("**/live/*", change_it_first)
    page.reload()
    expect(page.locator("#job-notes")).to_contain_text("Second warning.")


def test_the_frame_says_when_too_many_streams_keep_the_log_still(cast, settings):
    settings.MUSTER_PERSON_STREAMS = 1
    bob, address = cast.browser(cast.bob), f"/jobs/{cast.job().pk}/status/"
    assert "Close some tabs" not in bob.get(address, {"no_stream": 1}).text
    with open_streams.counted(cast.bob.pk):
        assert "Close some tabs" in bob.get(address, {"no_stream": 1}).text
        assert "Close some tabs" not in bob.get(address).text


@pytest.mark.parametrize(("viewers", "seconds"), [(80, "10"), (400, "50")])
def test_in_a_crowd_the_bell_is_asked_for_less_often(cast, monkeypatch, viewers, seconds):
    monkeypatch.setattr(job_watch, "count_viewers", lambda: viewers)
    bob = cast.browser(cast.bob)
    assert f'data-seconds="{seconds}"' in bob.get(f"/jobs/{cast.job().pk}/").text
    assert bob.get("/notices/bell")["X-Poll-Interval"] == seconds
