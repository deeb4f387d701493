"""A job's tags and its note."""

import pytest

from jobs.models import AuditEntry


def patch(cast, user, job, **changes):
    return cast.api(user).patch(f"/api/v1/jobs/{job.pk}", changes, content_type="application/json")


def test_each_can_be_changed_without_the_other(life):
    cast, job = life.cast, life.submit(tags=[" table  2", "Größe", "GRÖSSE", ""], note="a\r\nb ")
    shown = patch(cast, cast.bob, job).json()
    assert (shown["tags"], shown["note"]) == (["table 2", "Größe"], "a\nb")
    shown = patch(cast, cast.bob, job, tags=["final"]).json()
    assert (shown["tags"], shown["note"]) == (["final"], "a\nb")
    shown = patch(cast, cast.bob, job, note="").json()
    assert (shown["tags"], shown["note"]) == (["final"], "")
    assert (shown["spec"]["tags"], shown["spec"]["note"]) == (["final"], "")


def test_an_admins_change_is_audited_and_a_lab_mate_can_make_none(life):
    cast, job = life.cast, life.submit()
    assert patch(cast, cast.carol, job, note="mine").status_code == 403
    assert patch(cast, cast.alice, job, note="keep").json()["note"] == "keep"
    assert AuditEntry.objects.filter(action="job.tag").count() == 1


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"tags": ["a,b"]}, "comma"),
        ({"tags": ["x" * 51]}, "at most 50"),
        ({"note": "x" * 2001}, "2000 characters"),
        ({"name": "other"}, "no such setting"),
    ],
)
def test_a_refused_change_says_why_and_changes_nothing(life, changes, said):
    job = life.submit(tags=["kept"])
    reply = patch(life.cast, life.cast.bob, job, **changes)
    assert (reply.status_code, said in reply.text) == (422, True), reply.text
    assert life.fresh(job).tag_names == ["kept"]


def test_the_page_edits_them_and_keeps_what_was_typed_when_it_refuses(life):
    job, bob = life.submit(tags=["old"]), life.cast.browser(life.cast.bob)
    url = f"/jobs/{job.pk}/tags/"
    assert 'value="old"' in bob.get(url).text
    refused = bob.post(url, {"tags": "x" * 51, "note": "Worth keeping"})
    assert (refused.status_code, "Worth keeping" in refused.text) == (422, True)
    page = bob.post(url, {"tags": "r&d, <b>,", "note": "<i>why"}, follow=True).text
    assert life.fresh(job).tag_names == ["r&d", "<b>"]
    assert '?tag=r%26d"' in page
    assert "&lt;b&gt;" in page
    assert "&lt;i&gt;why" in page
