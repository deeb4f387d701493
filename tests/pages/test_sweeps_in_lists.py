"""Jobs and the dashboard show a sweep as one row, and Jobs finds tags and notes."""

from html import unescape

import pytest

from jobs import search
from jobs.models import Job, State
from portal.pages import jobs as jobs_page
from tests.submission.test_sweep_runs import runs, sweep_of


def listed(cast, **query):
    page = cast.browser(cast.bob).get("/jobs/", query).context["page"]
    return [getattr(row, "sweep", None) if hasattr(row, "counts") else row for row in page]


def test_a_sweep_is_one_row_on_one_page(cast, monkeypatch):
    monkeypatch.setattr(jobs_page, "PAGE_SIZE", 2)
    old, first, second, new = cast.job(), sweep_of(cast, "--n 1..9"), sweep_of(cast), cast.job()
    assert [listed(cast, page=n) for n in (1, 2, 3)] == [[new, second], [first, old], []]
    assert listed(cast, sweep=second.pk, page=2) == runs(second)[:1]


def test_filters_find_a_sweep_by_its_runs_and_a_search_finds_one_run(cast):
    sweep = sweep_of(cast, "--lr 0.5 0.7\n--seed 1..2", at_once=1)
    third = runs(sweep)[2]
    assert listed(cast, q="lr=0.7") == listed(cast, state="waiting") == [sweep]
    assert listed(cast, q="lr=0.7 seed=1") == listed(cast, q=f"#{third.pk}") == [third]
    assert listed(cast, state="failed") == []
    page = cast.browser(cast.bob).get("/jobs/?q=lr=0.7").text
    assert "3 waiting, 1 submitting" in page
    assert "List the 2 that match" in page


def test_a_ticked_sweep_is_compared_and_cancelled_as_far_as_the_filter_goes(cast):
    sweep, other = sweep_of(cast, at_once=1), cast.job()
    ticked, bob = {"job": [f"sweep-{sweep.pk}"]}, cast.browser(cast.bob)
    both = bob.get("/jobs/compare", {"job": [*ticked["job"], other.pk]}, follow=True)
    assert set(both.context["jobs"]) == {other, *runs(sweep)}
    for stranger in (cast.carol, cast.dave):
        cast.browser(stranger).post("/jobs/cancel", ticked)
    assert sweep.jobs.active().count() == 3
    bob.post("/jobs/cancel?state=waiting", ticked)
    assert [job.state for job in runs(sweep)] == ["submitting", "cancelled", "cancelled"]


def test_the_dashboard_shows_a_sweep_once_where_it_belongs(cast):
    alone, sweep = cast.job(state=State.FAILED), sweep_of(cast, "--seed 1..20")
    ended = {"state": State.SUCCEEDED, "ended": sweep.created}
    sweep.jobs.exclude(pk=runs(sweep)[0].pk).update(**ended)
    page = cast.browser(cast.bob).get("/")
    assert ([row.sweep for row in page.context["active"]], page.context["ended"]) == (
        [sweep],
        [alone],
    )
    assert "19 of 20 runs have ended" in page.text
    sweep.jobs.update(**ended)
    page = cast.browser(cast.bob).get("/")
    assert (page.context["active"], len(page.context["ended"])) == ([], 2)


@pytest.mark.parametrize("rare", [500, 0])
def test_jobs_are_found_by_their_tags_and_notes(cast, monkeypatch, rare):
    monkeypatch.setattr(search, "RARE", rare)
    tagged, noted, named = cast.job(name="resnet"), cast.job(), cast.job(name="été")
    tagged.tags.create(name="Été 2")
    cast.job(cast.dave).tags.create(name="Été 2")
    Job.objects.filter(pk=noted.pk).update(note="Redo in ÉTÉ, with <warmup>")
    assert listed(cast, q="été") == [named, noted, tagged]
    assert listed(cast, q="resnet été") == listed(cast, tag="été 2") == [tagged]
    assert listed(cast, tag="été") == listed(cast, q="resnet warmup") == []
    page = cast.browser(cast.bob).get("/jobs/").text
    assert "?tag=%C3%89t%C3%A9%202" in page
    assert "&lt;warmup&gt;" in page


def test_a_sweep_is_tagged_as_a_whole_and_one_runs_tags_stay_its_own(cast):
    sweep, bob = sweep_of(cast, tags=["draft"], note="First try"), cast.browser(cast.bob)
    last, url = runs(sweep)[-1], f"{sweep.get_absolute_url()}tags/"
    bob.post(f"/jobs/{last.pk}/tags/", {"tags": "draft, diverged", "note": "Odd"})
    listing = bob.get("/jobs/").text
    assert ["?tag=draft" in listing, "diverged" in listing, "Odd" in listing] == [
        True,
        False,
        False,
    ]
    runs(sweep)[0].tags.create(name="lucky")
    assert bob.get(f"/jobs/new?sweep={sweep.pk}").context["form"].data["tags"] == "draft"
    assert 'value="draft"' in bob.get(url).text
    assert bob.post(url, {"tags": "x" * 51}).status_code == 422
    page = bob.post(url, {"tags": "paper", "note": "Final"}, follow=True).text
    assert ("First try" in listing, "Final" in page) == (True, True)
    assert (page.count("?tag=paper"), page.count("?tag=diverged")) == (1, 1)
    assert [(job.tag_names, job.note) for job in runs(sweep)[1:]] == [
        (["paper"], "Final"),
        (["diverged", "paper"], "Odd"),
    ]


def test_a_waiting_sweep_gives_the_reason_of_its_next_run(cast):
    sweep = sweep_of(cast, "--seed 1..4", at_once=1)
    first, second, *_ = runs(sweep)
    Job.objects.filter(pk=first.pk).update(state=State.SUCCEEDED, ended=sweep.created)
    bob = cast.browser(cast.bob)
    assert bob.get("/").context["active"][0].job == second
    assert bob.get("/jobs/").context["page"][0].job == second
    assert f"Its next run is #{second.pk}. {second.summary}" in unescape(
        bob.get(sweep.get_absolute_url()).text
    )
