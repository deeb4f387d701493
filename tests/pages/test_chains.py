"""Inputs and waiting for other jobs, on the form and on both jobs' pages."""

import html
import re

import pytest

from jobs.models import Lab, Membership, Preset, State
from tests.pages.posted_form import Form


def links_under(heading, page):
    section = re.search(rf'<nav aria-label="{heading}">.*?</nav>', page.text, re.S)
    return re.findall(r'href="(/jobs[^"]+)"', section[0]) if section else []


def test_use_this_jobs_output_opens_a_form_whose_job_waits_for_it(life):
    bob, parent = life.cast.browser(life.cast.bob), life.submit()
    link = re.search(r'href="/jobs/new\?(inputs=[^"]+)"', bob.get(parent.get_absolute_url()).text)
    form = Form(bob, html.unescape(link[1])).type(script=life.cast.script.pk)
    assert form["inputs"] == f"input=job:{parent.pk}"
    assert f"The output of job {parent.pk}" in form.page.text
    child = form.submit()
    assert (child.state, child.spec.parent_ids) == ("waiting", [parent.pk])
    assert links_under("Runs after", bob.get(child.get_absolute_url())) == [f"/jobs/{parent.pk}/"]
    assert links_under("Followed by", bob.get(parent.get_absolute_url())) == [f"/jobs/{child.pk}/"]


def test_only_the_owner_of_an_output_that_may_exist_is_offered_it(life):
    running = life.start(life.submit())
    life.end(failed := life.start(life.submit()), State.FAILED)
    for user, job in [(life.cast.alice, running), (life.cast.bob, failed)]:
        assert "s output\n" not in life.cast.browser(user).get(job.get_absolute_url()).text


def test_a_sweep_behind_a_job_is_one_link_on_its_page(life):
    bob, parent = life.cast.browser(life.cast.bob), life.submit()
    run = Form(bob).type(script=life.cast.script.pk, after=f"#{parent.pk}", grid="--a 1 2").submit()
    links = links_under("Followed by", bob.get(parent.get_absolute_url()))
    assert links == [run.sweep.get_absolute_url()]
    assert {job.state for job in run.sweep.jobs.all()} == {"waiting"}


def test_a_chain_across_labs_shows_neither_lab_the_others_job(life):
    cast = life.cast
    Membership.objects.create(lab=Lab.objects.get(name="speech"), user=cast.bob)
    parent = life.submit(lab="speech", name="unpublished idea")
    child = life.submit(lab="vision", after=[parent.pk], name="follow-up")
    assert "unpublished" not in cast.browser(cast.carol).get(child.get_absolute_url()).text
    assert "follow-up" not in cast.browser(cast.dave).get(parent.get_absolute_url()).text
    assert "follow-up" in cast.browser(cast.bob).get(parent.get_absolute_url()).text


@pytest.mark.parametrize(
    ("box", "typed", "said"),
    [
        ("inputs", "/scratch/x", "NAME=SOURCE"),
        ("inputs", "raw = scratch/x", "After raw=, write"),
        ("inputs", "a=/x\r\na=/y", "Two inputs are called a"),
        ("inputs", "a=job:77", "no job 77"),
        ("after", "14 and 15", "such as 14, 15"),
    ],
)
def test_a_mistake_is_shown_beside_its_box(life, box, typed, said):
    form = Form(life.cast.browser(life.cast.bob)).type(script=life.cast.script.pk, **{box: typed})
    assert said in form.errors[box][0]


def test_the_form_refuses_to_wait_for_a_job_that_has_failed(life):
    life.end(parent := life.start(life.submit()), State.FAILED)
    form = Form(life.cast.browser(life.cast.bob)).type(script=life.cast.script.pk, after=parent.pk)
    assert "Resume that job first" in form.errors["after"][0]


def test_run_again_keeps_the_chain_and_a_preset_keeps_only_what_others_can_use(life):
    bob, parent = life.cast.browser(life.cast.bob), life.submit()
    inputs = {"prepared": {"job": parent.pk}, "raw": {"path": "/scratch/my data"}}
    job = life.submit(inputs=inputs, after=[parent.pk], tags=["a b", "c"], note="First try")
    form = Form(bob, f"from={job.pk}")
    assert form["inputs"] == f"prepared=job:{parent.pk}\nraw=/scratch/my data"
    assert (form["after"], form["tags"], form["note"]) == (str(parent.pk), "a b, c", "")
    bob.post("/presets", form.boxes | {"preset_name": "Usual"})
    form = Form(life.cast.browser(life.cast.carol), f"preset={Preset.objects.get().pk}")
    assert (form["inputs"], form["after"], form.errors) == ("raw=/scratch/my data", "", {})


def test_a_wrong_path_stops_the_form_unless_it_is_submitted_anyway(life, cast, home):
    (home / "raw").mkdir()
    form = Form(cast.browser(cast.bob)).type(script=cast.script.pk, inputs="a=~/raw\nb=~/rwa")
    [error] = form.errors["inputs"]
    assert f"There is no {home}/rwa" in error
    assert form.browser.post("/jobs/new", form.boxes).status_code == 422
    assert form.browser.post("/jobs/new", form.boxes | {"paths_anyway": ""}).status_code == 302


def test_a_path_that_a_parent_may_yet_make_is_only_warned_of(life, cast, home):
    parent = life.submit()
    form = Form(cast.browser(cast.bob))
    form.type(script=cast.script.pk, data_path="~/later", after=parent.pk)
    assert f"There is no {home}/later" in form.page.text
    assert form.submit().state == "waiting"
