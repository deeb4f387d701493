import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from pytest_django.asserts import assertContains

from jobs import search
from jobs.models import Attempt, Job, State
from jobs.notices import job_warnings
from portal.pages import jobs as jobs_page


def names(browser, query=""):
    return [job.name for job in browser.get(f"/jobs/?{query}").context["page"]]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", ["Small net", "Big net"]),
        ("q=NET+big", ["Big net"]),
        ("q=4711", ["Big net"]),
        ("state=active", ["Small net"]),
        ("state=failed&cluster=falcon", ["Big net"]),
        ("owner=alice", ["Small net"]),
        ("lab=speech", []),
        ("owner=nobody", []),
        ("q=%01&page=x&script=%C2%B2", []),
        ("page=999999999999999999", []),
    ],
)
def test_the_address_holds_the_search(cast, query, expected):
    big = cast.job(name="Big net", state=State.FAILED)
    Attempt.objects.filter(job=big).update(scheduler_id="4711.pbs01")
    cast.job(cast.alice, name="Small net")
    cast.job(cast.dave, name="Another lab's net")
    assert names(cast.browser(cast.carol), query) == expected


@pytest.mark.parametrize("rare", [0, search.RARE])
def test_a_search_finds_any_part_of_a_name_whether_or_not_the_index_is_used(
    cast, monkeypatch, rare
):
    monkeypatch.setattr(search, "RARE", rare)
    quoted, renamed = cast.job(name='ResNet50 "v2" OR lr=0.1*'), cast.job(name="resnet18")
    Job.objects.filter(pk=renamed.pk).update(name="bert")
    bob = cast.browser(cast.bob)
    for words in ("esne", "net+v2", '"v2"', "OR", "lr%3D0.1*"):
        assert names(bob, f"q={words}") == [quoted.name]
    assert (names(bob, "q=BERT"), names(bob, "q=resnet18")) == (["bert"], [])
    assert search.candidates(["bert"]) == ([renamed.pk] if rare else None)


def test_the_index_catches_up_after_a_migration_has_dropped_its_triggers(cast):
    for trigger in ("job_named", "job_renamed", "job_deleted"):
        connection.cursor().execute(f"DROP TRIGGER {trigger}")
    job = cast.job(name="alexnet")
    assert names(cast.browser(cast.bob), "q=alex") == ["alexnet"]
    search.build()
    assert search.candidates(["alex"]) == [job.pk]


def test_paging_keeps_the_filters(cast, monkeypatch):
    monkeypatch.setattr(jobs_page, "PAGE_SIZE", 2)
    for name in "abc":
        cast.job(name=name)
    bob = cast.browser(cast.bob)
    assertContains(bob.get("/jobs/?owner=bob"), 'href="?owner=bob&amp;page=2"')
    assert names(bob, "owner=bob&page=2") == ["a"]


def test_cancelling_several_leaves_other_peoples_jobs_alone_and_says_so(cast):
    jobs = [cast.job(owner, State.WAITING) for owner in (cast.bob, cast.carol, cast.dave)]
    chosen = {"job": [job.pk for job in jobs]}
    page = cast.browser(cast.bob).post("/jobs/cancel?owner=bob", chosen, follow=True)
    assertContains(page, f"can cancel #{jobs[1].pk}.")
    assert page.redirect_chain == [("/jobs/?owner=bob", 302)]
    for job in jobs:
        job.refresh_from_db()
    assert [job.state for job in jobs] == ["cancelled", "waiting", "waiting"]


@pytest.mark.parametrize("address", ["/", "/jobs/"])
def test_more_jobs_take_no_more_queries(cast, address):
    bob, counts = cast.browser(cast.bob), []
    for _ in range(2):
        for state in State:
            cast.job(state=state)
        with CaptureQueriesContext(connection) as queries:
            bob.get(address)
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_a_job_that_succeeded_with_a_nan_loss_says_so_in_the_list(cast):
    job = cast.job(state="succeeded")
    job_warnings.warn(job, "nan", "The loss became NaN.")
    assert "The loss became NaN." in cast.browser(cast.bob).get("/jobs/").text
