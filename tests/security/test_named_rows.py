"""An id in a body or a query string is checked as one in the path is."""

import json

import pytest

from jobs.models import Job
from jobs.scripts import library
from tests.security.world import LABS_WORD, SECRET

pytestmark = pytest.mark.slow

SUBMITTING = ["/api/v1/jobs", "/api/v1/sweeps", "/jobs/new", "/presets"]


@pytest.fixture
def daves(world):
    """Dave's lab shares the cluster, and he has a job that he may run."""
    cast = world.cast
    cast.speech.clusters.add(cast.falcon)
    cast.falcon.environments.create(name="bobs", owner=cast.bob).revise(setup=LABS_WORD)
    script = library.add_script(cast.dave, library.Source(text="print(3)")).script
    return {"script": script.pk, "lab": "speech", "environment": "tf"}


def test_a_job_cannot_name_anothers_script_lab_or_environment(world, daves):
    for route in SUBMITTING:
        assert world.ask("dave", "POST", route, body=daves).writes
        for name in ({"script": world.cast.script.pk}, {"lab": "vision"}, {"environment": "bobs"}):
            response = world.ask("dave", "POST", route, body=daves | name)
            assert (response.status_code, response.writes) == (422, []), (route, name)
            assert LABS_WORD not in response.body


def test_a_query_string_reaches_nothing_in_another_lab(world, daves):
    job, ids = world.job.pk, world.values
    starts = {"from": job, **{name: ids[f"{name}_id"] for name in ("sweep", "preset", "script")}}
    for name, value in starts.items():
        assert world.ask("carol", "GET", "/jobs/new", query={name: value}).status_code == 200
        assert world.ask("dave", "GET", "/jobs/new", query={name: value}).status_code == 404
    own = world.cast.job(world.cast.dave)
    Job.objects.filter(pk=own.pk).update(name="his own")
    assert world.ask("dave", "GET", "/compare/", query={"job": [own.pk, job]}).status_code == 404
    for query in ({"lab": "vision"}, {"sweep": ids["sweep_id"]}, {"q": job}, {"owner": "bob"}):
        for route in ("/api/v1/jobs", "/jobs/rows"):
            assert LABS_WORD not in world.ask("dave", "GET", route, query=query).body


def test_a_row_of_one_lab_cannot_be_reached_through_another(world, daves):
    world.cast.dave.memberships.update(is_admin=True)
    for method, route in [
        ("DELETE", "/api/v1/labs/<name>/boosts/<boost_id>"),
        ("DELETE", "/api/v1/labs/<name>/members/<member>"),
        ("POST", "/api/v1/labs/<name>/requests/<request_id>/<answer>"),
        ("POST", "/labs/<name>/invitations/<invitation_id>/withdraw"),
        ("POST", "/labs/<name>/limits/boosts/<boost_id>/end"),
        ("POST", "/labs/<name>/requests/<request_id>"),
    ]:
        response = world.ask("dave", method, route, path=world.path(route, name="speech"))
        assert (response.status_code, response.writes) == (404, []), route
    for method, route in [
        ("PUT", "/api/v1/labs/<name>/limits"),
        ("POST", "/api/v1/labs/<name>/boosts"),
    ]:
        path = world.path(route, name="speech")
        response = world.ask("dave", method, route, path=path, body={"member": "bob"})
        assert (response.status_code, response.writes) == (422, []), route


def test_cancelling_many_cancels_only_ones_own(world):
    active = {"job": list(Job.objects.active().values_list("pk", flat=True))}
    assert world.ask("bob", "POST", "/jobs/cancel", body=active).writes
    for who in ("carol", "dave"):
        assert not world.ask(who, "POST", "/jobs/cancel", body=active).writes


def test_a_script_is_shared_only_with_ones_own_lab(world):
    response = world.ask(
        "bob", "PATCH", "/api/v1/scripts/<script_id>", body={"shared_with": "speech"}
    )
    assert (response.status_code, response.writes) == (404, [])


def test_a_lab_admin_cannot_give_their_lab_a_cluster(world):
    response = world.ask("alice", "PATCH", "/api/v1/labs/<name>", body={"clusters": []})
    assert (response.status_code, response.writes) == (403, [])


def test_a_personal_environment_is_hidden_even_from_a_site_admin(world, daves):
    route = "/clusters/<name>/environments/<environment_id>/"
    path = world.path(route, environment_id=world.cast.falcon.environments.get(name="bobs").pk)
    statuses = [world.ask(who, "GET", route, path=path).status_code for who in ("bob", "root")]
    assert statuses == [200, 404]


def test_a_key_that_one_person_has_used_gives_another_nothing(world, daves):
    Job.objects.filter(pk=world.job.pk).update(idempotency_key="run-1")
    key = {"Idempotency-Key": "run-1"}
    assert world.ask("dave", "POST", "/api/v1/jobs", body=daves, headers=key).status_code == 201


@pytest.mark.parametrize("who", ["bob", "carol", "alice", "root"])
def test_only_its_owner_sees_the_values_of_a_jobs_variables(world, who):
    """test_every_route.py looks for them on every page. These need a query string to show them."""
    job, plan = world.job.pk, "attempts/1/plan.json"
    plain = world.cast.job()
    for route, query in [
        ("/api/v1/jobs/<job_id>/plan", {}),
        ("/api/v1/jobs/<job_id>/files", {"archive": "true"}),
        ("/jobs/<job_id>/files/contents/", {"path": plan}),
        ("/jobs/<job_id>/files/download/", {"path": f"/{plan}//"}),
        ("/jobs/<job_id>/files/download/", {"path": "attempts"}),
        ("/jobs/new", {"from": job, "fix": ""}),
        ("/jobs/new", {"sweep": world.values["sweep_id"]}),
        ("/jobs/<job_id>/details/", {"values": 1}),
        ("/compare/", {"job": [job, plain.pk], "values": 1}),
    ]:
        shown = SECRET in world.ask(who, "GET", route, query=query).body
        assert shown == (who == "bob"), (route, query)
    preset = {"preset": world.values["preset_id"]}
    assert SECRET not in world.ask(who, "GET", "/jobs/new", query=preset).body


def test_a_deactivated_persons_job_cannot_be_resumed_in_their_account(world):
    world.clients["root", "session"].post(
        f"/people/{world.cast.bob.pk}/change", {"action": "deactivate"}
    )
    response = world.ask("alice", "POST", "/api/v1/jobs/<job_id>/resume")
    assert "bob can no longer use falcon" in json.loads(response.body)["errors"][0]["message"]


@pytest.mark.parametrize("action", ["demote", "deactivate"])
def test_whoever_is_shut_out_cannot_come_back_by_their_own_invitation(cast, client, action):
    cast.dave.is_superuser = True
    cast.dave.save()
    link = cast.api(cast.dave).post("/api/v1/labs/vision/invitations", {}, "application/json")
    assert client.get(link.json()["url"]).status_code == 200
    cast.browser(cast.root).post(f"/people/{cast.dave.pk}/change", {"action": action})
    assert client.get(link.json()["url"]).status_code == 404


@pytest.mark.parametrize("target", ["http://localhost/", "//elsewhere.invalid", "/\\x.invalid"])
def test_signing_in_or_out_leads_to_no_other_site(cast, client, target):
    cast.bob.set_password("seven green kites")
    cast.bob.save()
    typed = {"login": "bob", "password": "seven green kites", "next": target}
    assert client.post("/accounts/login/", typed).url == "/"
    assert client.post("/accounts/logout/", typed).url == "/"
