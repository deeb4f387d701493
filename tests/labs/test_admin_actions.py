import csv
import io
import re

import pytest
from django.test import Client

from jobs import audit, lifecycle
from jobs.models import Lab, User
from jobs.runtime import pubsub

LAB = "/api/v1/labs/vision"
NEWCOMER = {"username": "erin", "password1": "a long walk home", "password2": "a long walk home"}


def post(client, path, **body):
    return client.post(path, body, content_type="application/json")


def invitation(cast, **spec):
    url = post(cast.api(cast.alice), f"{LAB}/invitations", **spec).json()["url"]
    return url[url.index("/join/") :]


def test_a_newcomer_joins_through_a_link_that_works_once(life, cast):
    link, erin = invitation(cast, charge_account="erc-77", login=" esmith"), Client()
    assert erin.post(link, NEWCOMER | {"username": "BOB"}).status_code == 422
    assert erin.post(link, NEWCOMER).url == "/clusters/falcon/connection"
    assert erin.get("/labs/vision/").status_code == 200
    assert Client().post(link, NEWCOMER | {"username": "frank"}).status_code == 404
    user = User.objects.get(username="erin")
    assert user.accounts.filter(login="esmith").update(charge_account="own")
    assert life.spend(user).ledger.get().charge_account == "erc-77"


def test_an_invitation_survives_a_look_and_a_members_click_but_not_two_weeks(cast, clock):
    link = invitation(cast, is_admin=True)
    cast.browser(cast.dave).get(link)
    cast.browser(cast.bob).post(link)
    assert not cast.vision.memberships.filter(user__in=[cast.bob, cast.dave], is_admin=True)
    cast.browser(cast.dave).post(link)
    assert cast.vision.memberships.get(user=cast.dave).is_admin
    stale = invitation(cast)
    clock.advance(days=14)
    assert Client().get(stale).status_code == 404


def test_a_lab_keeps_an_admin_and_a_former_admins_links_stop_working(cast):
    alice, link = cast.api(cast.alice), invitation(cast, is_admin=True)

    def make(name, is_admin):
        return alice.patch(f"{LAB}/members/{name}", {"is_admin": is_admin}, "application/json")

    assert "only admin" in make("alice", False).text
    assert alice.delete(f"{LAB}/members/alice").status_code == 422
    assert make("bob", True).json()["is_admin"]
    assert make("alice", False).status_code == 200
    assert (make("alice", True).status_code, Client().get(link).status_code) == (403, 404)


@pytest.mark.parametrize(
    ("choice", "cancelled"),
    [("cancel", [True, True]), ("cancel_waiting", [False, True]), ("keep", [False, False])],
)
def test_a_leaver_loses_access_at_once_and_their_jobs_go_as_chosen(
    life, cast, choice, cancelled, django_capture_on_commit_callbacks
):
    life.limit(max_gpus=1)
    jobs = [life.start(life.submit()), life.submit()]
    token, browser, heard = cast.api(cast.bob), cast.browser(cast.bob), []
    with (
        pubsub.listening(lambda topic, message: heard.append(message), pubsub.ACCESS),
        django_capture_on_commit_callbacks(execute=True),
    ):
        cast.api(cast.alice).delete(f"{LAB}/members/bob?jobs={choice}")
    assert heard == [str(cast.bob.pk)]
    assert [bool(life.fresh(job).attempt.cancel_asked_at) for job in jobs] == cancelled
    for path in (f"{LAB}/usage", f"/api/v1/jobs/{jobs[0].pk}"):
        assert token.get(path).status_code == browser.get(path).status_code == 404
    assert post(token, "/api/v1/jobs", **cast.spec()).status_code == 422
    assert token.get("/api/v1/notices").json()["count"] == 0
    assert cast.browser(cast.alice).get("/labs/vision/").status_code == 200


def test_a_held_job_is_skipped_and_a_job_that_is_moved_up_goes_first(life, cast):
    life.limit(max_gpus=1)
    running, held, plain, urgent = (life.submit() for _ in range(4))
    alice = cast.api(cast.alice)
    assert post(alice, f"/api/v1/jobs/{held.pk}/hold", reason=" ").status_code == 422
    assert post(alice, f"/api/v1/jobs/{running.pk}/hold", reason="Late").status_code == 422
    answer = post(alice, f"/api/v1/jobs/{held.pk}/hold", reason="Wrong data").json()
    assert answer["summary"] == "Held by alice: Wrong data."
    post(alice, f"/api/v1/jobs/{urgent.pk}/move-up", reason="Deadline")
    life.end(life.start(running))
    assert life.states(held, plain, urgent) == ["waiting", "waiting", "submitting"]
    life.end(life.start(urgent))
    life.end(life.start(plain))
    assert alice.post(f"/api/v1/jobs/{held.pk}/release").json()["state"] == "submitting"
    told = [notice.text for notice in cast.bob.notices.filter(topic="attention")]
    assert told[1:] == ["Moved to the front of the line by alice: Deadline.", answer["summary"]]


def test_the_owner_hears_why_an_admin_cancelled(life, cast):
    job = life.submit()
    cast.api(cast.alice).post(f"/api/v1/jobs/{job.pk}/cancel?reason=Idle GPUs")
    assert cast.bob.notices.get().text == "Cancelled: Idle GPUs."


@pytest.mark.parametrize("path", ["/labs/vision/settings/pause", "/clusters/falcon/pause"])
def test_a_pause_holds_new_jobs_and_shows_its_notice(life, cast, path):
    root, before = cast.browser(cast.root), life.submit()
    root.post(path, {"paused": "true", "notice": "Cooling work until Monday"})
    job = life.submit(gpus=0)
    assert job.summary.endswith("is paused. Cooling work until Monday.")
    assert "Cooling work until Monday." in cast.browser(cast.carol).get("/notices/").text
    root.post(path, {})
    life.admit()
    assert life.states(before, job) == ["submitting"] * 2


def test_a_labs_admin_pauses_a_cluster_for_that_lab_alone(life, cast):
    def pause(**changes):
        body = {"only_cluster": "falcon", **changes}
        return cast.api(cast.alice).patch(LAB, body, "application/json")

    assert pause(paused=True).status_code == 422
    assert pause(paused=True, notice="New keys").json()["paused_clusters"] == {"falcon": "New keys"}
    job = life.submit()
    assert job.summary == "Waiting: falcon is paused. New keys."
    assert "For vision, falcon is paused" in cast.browser(cast.bob).get("/notices/").text
    assert "is paused" not in cast.browser(cast.dave).get("/notices/").text
    pause(paused=False)
    life.admit()
    assert life.states(job) == ["submitting"]


def test_only_a_site_admin_creates_a_lab_or_gives_it_clusters(cast):
    new = {"name": "robots", "clusters": ["falcon"]}
    assert cast.browser(cast.alice).post("/labs/", new).status_code == 403
    assert cast.browser(cast.alice).post("/labs/vision/settings/clusters").status_code == 403
    root = cast.browser(cast.root)
    assert [root.post("/labs/", new).status_code for _ in range(2)] == [302, 422]
    root.post("/labs/robots/members/add", {"member": "dave"})
    robots = Lab.objects.get(name="robots")
    assert (robots.clusters.get(), robots.members.get()) == (cast.falcon, cast.dave)


def test_members_cannot_do_an_admins_acts_and_strangers_see_nothing(life, cast):
    job, lab = life.submit().pk, "/labs/vision"
    pages = [
        *(f"{lab}/{page}" for page in ("audit", "settings", "limits/edit", "limits/boost")),
        *(f"{lab}/settings/{form}" for form in ("pause", "rules")),
        *(f"{lab}/members/{form}" for form in ("invite", "add", "bob/edit", "carol/remove")),
        *(f"{lab}/{form}" for form in ("requests/1", "limits/boosts/1/end")),
        f"{lab}/invitations/1/withdraw",
        *(f"/jobs/{job}/admin/{act}" for act in ("hold", "release", "move-up", "cancel", "refund")),
    ]
    routes = [
        *(("GET", f"{LAB}/{path}", "") for path in ("audit", "ledger.csv")),
        *(("POST", f"{LAB}/{p}", "{}") for p in ("boosts", "invitations", "requests/1/approve")),
        *(("PATCH", f"{LAB}{path}", "{}") for path in ("", "/members/bob")),
        *(("DELETE", f"{LAB}/{path}", "") for path in ("members/carol", "boosts/1")),
        ("PUT", f"{LAB}/limits", "{}"),
        *(
            ("POST", f"/api/v1/jobs/{job}/{act}", '{"reason": "x"}')
            for act in ("hold", "release", "move-up", "refund")
        ),
    ]
    for user, status in ((cast.bob, 403), (cast.dave, 404)):
        browser, api = cast.browser(user), cast.api(user)
        assert {browser.post(page).status_code for page in pages} == {status}
        assert {api.generic(*route, "application/json").status_code for route in routes} == {status}
    assert cast.browser(cast.alice).get("/audit/").status_code == 403
    assert cast.browser(cast.alice).post("/clusters/falcon/pause").status_code == 403


def test_the_audit_log_finds_all_about_a_job_by_its_scheduler_id(life, cast):
    life.limit(max_gpus=1)
    other, job = life.start(life.submit()), life.submit(cast.carol)
    alice = cast.api(cast.alice)
    post(alice, f"/api/v1/jobs/{job.pk}/move-up", reason="Deadline")
    for each, scheduler_id in ((other, "47110.pbs-head"), (job, "4711.pbs-head")):
        lifecycle.states.update(each.attempt, scheduler_id=scheduler_id)
        audit.submitted(each.attempt)
        audit.submitted(each.attempt)
    found = alice.get(f"{LAB}/audit?q=4711").json()["items"]
    assert [(e["by"], e["action"]) for e in found] == [
        ("carol", "job.submit"),
        ("alice", "job.move_up"),
    ]
    assert "carol@falcon" in cast.browser(cast.root).get("/audit/?q=4711.pbs-head").text


def test_the_export_opens_in_excel_and_no_text_becomes_a_formula(life, cast):
    names = ["=1+1", "+x", "-x", "@SUM(A1)", "a;=1", 'Zoë, "2nd"\ntry', " =1"]
    jobs = [life.spend(name=name, charge_account="erc-77") for name in names]
    alice = cast.api(cast.alice)
    post(alice, f"/api/v1/jobs/{jobs[0].pk}/refund", reason="=cmd", gpu_hours=0.5)
    content = alice.get(f"{LAB}/ledger.csv?month=2027-03").content
    assert content.startswith(b"\xef\xbb\xbfMember,")
    assert content.endswith(b"\r\n")
    text = content.decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text, newline="")))
    assert (rows[1]["GPU-hours"], rows[1]["Note"]) == ("-0.500000", "'=cmd")
    assert (rows[0]["From (UTC)"], rows[6]["Name"]) == ("2027-03-10 09:00:00", names[5])
    for delimiter in ",;":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row]
        assert {cell for cell in cells if re.match(r"\s*[-=+@]", cell)} <= {"-0.500000"}
    totals = alice.get(f"{LAB}/ledger.csv?totals=true").content.decode().splitlines()
    assert totals[1:] == ["bob,erc-77,7,7.000000,-0.500000,6.500000"]
    assert len(alice.get(f"{LAB}/ledger.csv?month=2027-02").content.splitlines()) == 1
    assert alice.get(f"{LAB}/ledger.csv?month=March").status_code == 422


def test_a_labs_pages_make_the_same_queries_however_much_they_show(
    life, cast, django_assert_max_num_queries
):
    life.limit(max_gpus=4)
    alice, counts = cast.browser(cast.alice), {}
    for people in ([cast.bob], [cast.alice, cast.carol]):
        for user in people:
            life.spend(user, gpus=1)
            life.limit(member=user.username, max_gpus=1)
            audit.submitted(life.start(life.submit(user)).attempt)
            life.submit(user)
        for tab in ("", "limits", "members", "ledger", "audit"):
            with django_assert_max_num_queries(counts.get(tab, 40)) as queries:
                assert alice.get(f"/labs/vision/{tab}").status_code == 200
            counts[tab] = len(queries)
