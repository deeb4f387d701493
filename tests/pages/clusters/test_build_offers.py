"""From the job's form to a build of the project's packages, and back. No worker runs."""

import html
import re

import pytest
from django.urls import reverse

from jobs.clusters import module_listing
from jobs.models import Chore
from jobs.scripts import library
from tests.harness.projects import add_project, source_of

PROJECT = {"train.py": "print(1)\n", "requirements.txt": "rich\n-r more.txt\n", "more.txt": "six"}
CONDA = {"train.py": "print(1)\n", "environment.yml": "dependencies: [python=3.7]\n"}


def boxes(version, **typed):
    place = {"lab": "vision", "cluster": "falcon", "environment": "tf"}
    return {"script": version.script_id, "mode": "single", **place, **typed}


def offered(browser, version, **typed):
    return browser.post("/jobs/new/preview", boxes(version, **typed)).text


def build_form(browser, version, path="requirements.txt", **typed):
    return browser.post("/jobs/new/build", boxes(version, build_from=path, **typed), follow=True)


def build(browser, page, **changes):
    form = page.context["form"]
    shown = {field.name: field.value() or "" for field in form} | {"shell": "bash"}
    return browser.post(page.redirect_chain[-1][0], shown | changes)


def finish(cast):
    chore = Chore.objects.last()
    built, _ = cast.falcon.environments.get_or_create(owner=chore.user, name=chore.request["name"])
    chore.version, chore.ended = built.revise(python=f"/{chore.pk}/python"), chore.created
    chore.save()


def link(page, text):
    return html.unescape(re.search(rf'href="([^"]*)">\s*{text}', page.text)[1])


def test_a_build_leads_back_to_the_form_as_it_was_typed_with_its_environment_chosen(cast):
    browser, version = cast.browser(cast.bob), add_project(cast.bob, PROJECT)
    assert "Build from requirements.txt" in offered(browser, version)
    page = build_form(browser, version, args="--lr 0.1", walltime_minutes="nonsense")
    assert page.context["form"]["packages"].value() == "rich\nsix"
    watching = build(browser, page, name="mine").url
    finish(cast)

    back = link(browser.get(watching), "Use it for the job")
    form = browser.get(back).context["form"]
    shown = [form[name].value() for name in ("args", "walltime_minutes", "environment")]
    assert shown == ["--lr 0.1", "nonsense", "mine"]
    elsewhere = cast.browser(cast.bob).get(back).context["form"]
    assert (elsewhere["environment"].value(), elsewhere["args"].value()) == ("mine", "")


def test_a_list_is_built_once_and_again_only_when_it_has_changed(cast):
    browser, version = cast.browser(cast.bob), add_project(cast.bob, PROJECT)
    build(browser, build_form(browser, version), name="mine", setup="module load python/3.9")
    finish(cast)
    assert "Use mine" in offered(browser, version)
    assert "mine was built from this" in offered(browser, version, environment="mine")

    version = library.add_version(version.script, source_of(PROJECT | {"more.txt": "a"}), cast.bob)
    assert "has changed since mine was built" in offered(browser, version, environment="mine")
    page = build_form(browser, version)
    assert "A new version of mine" in page.text
    assert page.context["form"]["setup"].value() == "module load python/3.9"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_list_that_windows_saved_is_read(cast, encoding):
    saved = "rich==13.0 # café\r\nsix\r\n".encode(encoding)
    version = add_project(cast.bob, PROJECT | {"requirements.txt": saved})
    page = build_form(cast.browser(cast.bob), version)
    assert page.context["form"]["packages"].value() == "rich==13.0\nsix"


def test_private_files_and_unshared_scripts_are_read_for_their_owner_alone(cast):
    files = PROJECT | {".gitignore": "more.txt\n*.yml\n", "environment.yml": "dependencies: [six]"}
    version, carol = add_project(cast.bob, files), cast.browser(cast.carol)
    url = f"/clusters/falcon/environments/builds/project?script={version.script_id}&file="
    assert carol.get(f"{url}requirements.txt").status_code == 404

    version.script.shared_with = cast.vision
    version.script.save()
    assert "Build from environment.yml" in offered(cast.browser(cast.bob), version)
    assert "Build from environment.yml" not in offered(carol, version)
    for user, packages in [(cast.bob, "rich\nsix"), (cast.carol, "rich")]:
        assert (
            build_form(cast.browser(user), version).context["form"]["packages"].value() == packages
        )
    for path in ("environment.yml", "more.txt", "train.py"):
        assert carol.get(url + path).status_code == 404


def test_a_projects_list_with_a_password_cannot_be_published(cast):
    cast.speech.clusters.clear()
    listed = "--index-url https://me:hunter22@example.edu/simple\nrich"
    version = add_project(cast.alice, PROJECT | {"requirements.txt": listed})
    browser = cast.browser(cast.alice)
    refused = build(browser, build_form(browser, version), published="on")
    assert "Everyone could read the password" in refused.text
    assert not Chore.objects.exists()


def test_nor_can_a_conda_file_that_sets_a_key(cast):
    cast.speech.clusters.clear()
    typed = {"name": "ours", "shell": "bash", "folder": "/work", "published": "on"}
    typed["packages"] = "dependencies: [six]\nvariables: {WANDB_API_KEY: 0123456789abcdef}"
    url = reverse("environment_build", args=["falcon"], query={"way": "conda"})
    assert "Everyone could read the password" in cast.browser(cast.alice).post(url, typed).text
    assert not Chore.objects.exists()


def test_a_list_for_pip_can_have_an_old_python_from_conda_and_keeps_it(cast):
    browser, version = cast.browser(cast.bob), add_project(cast.bob, PROJECT)
    module_listing.store(cast.falcon.account_of(cast.bob), module_listing.Listing(conda=True))
    url = link(build_form(browser, version), "build it with conda")
    shown = browser.get(url).context["form"].initial
    older = shown["packages"].replace("python=3.10", "python=3.7")
    browser.post(url, shown | {"shell": "bash", "packages": older})
    assert Chore.objects.get().request["packages"] == ["rich", "six"]
    finish(cast)
    assert "was built from this" in offered(browser, version)

    version = library.add_version(version.script, source_of(PROJECT | {"more.txt": "a"}), cast.bob)
    again = build_form(browser, version).context["form"]["packages"].value()
    assert again.endswith("- python=3.7\n- pip:\n  - rich\n  - a\n")


def test_conda_is_offered_where_a_module_gives_it_and_not_where_nothing_does(cast):
    browser, version = cast.browser(cast.bob), add_project(cast.bob, CONDA)
    account = cast.falcon.account_of(cast.bob)
    module_listing.store(account, module_listing.Listing())
    assert "Build from" not in offered(browser, version)

    modules = [{"name": f"lang/Miniforge3/{v}", "needs": ["arch/zen"]} for v in ("9.1", "24.3")]
    module_listing.store(account, module_listing.Listing(modules=modules))
    assert "Build from environment.yml" in offered(browser, version)
    build(browser, build_form(browser, version, "environment.yml"))
    asked = Chore.objects.get().request
    assert asked["base"]["setup"] == "module load arch/zen\nmodule load lang/Miniforge3/24.3"
    assert asked["conda"]["packages"] == ["python=3.7"]


def test_a_file_that_cannot_be_read_says_why_and_leaves_a_way_back(cast):
    version = add_project(cast.bob, CONDA | {"environment.yml": "a: ["})
    page = build_form(cast.browser(cast.bob), version, "environment.yml")
    assert "environment.yml cannot be read. Line 1" in page.text
    assert "Back to the job" in page.text
