import pytest
from playwright.sync_api import expect

from jobs.clusters import operations
from jobs.models import Chore, ScriptVersion
from jobs.scripts import editing
from tests.harness.browser import assert_accessible
from tests.harness.machine import wait_for
from tests.harness.projects import texts_of
from tests.login_node.servers import Repository

pytestmark = pytest.mark.slow

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"


def clone(node, url, **order):
    done = node.do("clone", url=url, **order)
    assert done["state"] == "succeeded", done
    made = done["result"]
    return ScriptVersion.objects.get(script=made["script"], number=made["version"])


def test_a_branch_a_tag_and_a_commit_become_versions_of_one_script(node, repository):
    first = repository.commit({"train.py": "print(1)\n"})
    repository.git("tag", "--annotate", "--message=One", "v1")
    second = repository.commit({"train.py": "print(2)\n"})
    refs = {"": (second, "main"), "v1": (first, ""), second: (second, ""), first[:8]: (first, "")}
    for number, (ref, (commit, branch)) in enumerate(refs.items(), 1):
        version = clone(node, repository.url, ref=ref)
        assert (version.git["commit"], version.git["branch"]) == (commit, branch)
        assert texts_of(version) == {"train.py": f"print({1 if commit == first else 2})\n"}
        assert (version.script.name, version.number) == ("project", number)
    assert not list((node.home / "tmp").iterdir())


def test_one_click_fetches_the_ref_again_and_a_job_keeps_its_commit(node, cast, repository):
    first = repository.commit({"lab/a/train.py": "print(1)\n", "lab/a/.env": "K=1", "other.py": ""})
    version, bob = clone(node, repository.url, folder="lab/a/"), cast.browser(cast.bob)
    assert (set(version.files), version.private_files) == ({"train.py", ".env"}, {".env"})
    cast.script = version.script
    job, second = cast.job(), repository.commit({"other.py": "changed"})
    assert "Fetch main again" in bob.get(version.get_absolute_url()).text
    page = bob.post(f"/scripts/{version.script_id}/clone-again").url
    operations.perform(Chore.objects.last().pk)
    assert "Open version 2" in bob.get(page).text
    assert second[:10] in bob.get(version.script.get_absolute_url()).text
    assert first[:10] in bob.get(f"/jobs/{job.pk}/details/").text
    edited = editing.edit(version.script.latest, "train.py", "print(3)\n", cast.bob)
    assert (edited.git["commit"], edited.git["dirty"]) == (second, True)


def test_submodules_come_along_and_what_does_not_is_named(node, repository, tmp_path):
    for name in ("kept", "gone"):
        Repository(tmp_path / name).commit({"nets/model.py": f"# {name}\n"})
        repository.git("submodule", "--quiet", "add", str(tmp_path / name), name)
    repository.commit({"train.py": "print(1)\n", "weights.h5": POINTER})
    (tmp_path / "gone").rename(tmp_path / "moved")
    assert set(clone(node, repository.url, folder="kept/nets").files) == {"model.py"}
    version = clone(node, repository.url)
    assert set(version.files) == {".gitmodules", "train.py", "kept/nets/model.py", "weights.h5"}
    submodule, lfs = version.facts["notes"]
    assert ("submodule gone" in submodule, "weights.h5" in lfs) == (True, True)


def test_a_link_that_leads_out_is_left_out_and_named(node, repository):
    repository.commit({"a/train.py": "print(1)\n", "README": "hello"})
    for link, target in {"data": "/scratch/ann", "up": "../README", "run.py": "train.py"}.items():
        (repository.path / "a" / link).symlink_to(target)
    repository.commit()
    version = clone(node, repository.url, folder="a", ref="origin/main")
    assert (set(version.files), version.git["branch"]) == ({"train.py", "run.py"}, "main")
    assert "left out: data and up." in version.facts["notes"][0]


def test_a_private_repository_never_prompts_and_its_token_is_kept_nowhere(node, repository, web):
    repository.commit({"train.py": "print(1)\n"})
    url, web.login = repository.serve(web), "bob:hunter22"
    (node.home / ".gitconfig").write_text("[credential]\nhelper = store\n")
    assert "refused your login" in node.do("clone", url=url)["message"]
    version = clone(node, url.replace("//", "//bob:hunter22@"))
    assert version.git["url"] == url
    assert "hunter" not in f"{list(Chore.objects.values())}{node.tree('.')}"
    (node.home / ".git-credentials").write_text(web.url.replace("//", "//bob:hunter22@") + "\n")
    assert clone(node, url) == version


def test_each_failure_names_its_cause_and_makes_no_script(node, repository, settings):
    def cause(**order):
        done = node.do("clone", **{"url": repository.url, **order})
        return f"{done['message']} {done['fix']}"

    assert "no commit on its default branch" in cause()
    repository.commit({"a/train.py": "", "b/one.py": "", "b/two.py": ""})
    assert "no repository at that URL" in cause(url=f"{repository.url}-not")
    assert "no branch, tag or commit mian" in cause(ref="mian")
    assert "no folder c" in cause(folder="c")
    settings.MUSTER_UPLOAD_LIMITS = {"files": 2}
    assert "can hold 2 files" in cause()
    assert node.cast.bob.scripts.count() == 1


def test_a_url_or_ref_that_git_could_take_for_an_order_is_refused(cast):
    urls = ["--upload-pack=x", "ext::sh -c x", "ext::x", "fd::3", "ssh://-oX/a", "-oX:a", "host:-x"]
    urls += ["ssh://-oX@host/a", "ssh://bob:pw@host/a", "bob:pw@host:a", "project", "svn://host/a"]
    refs = ["--upload-pack=x", "-b", "a:b", "+main", "a..b", "main^", "a b", "a\nb", "*"]
    orders = [("url", {"url": url}) for url in urls] + [("ref", {"ref": ref}) for ref in refs]
    bob = cast.api(cast.bob)
    for field, order in [*orders, ("folder", {"folder": "a/../.."})]:
        order = {"url": "/home/bob/project", **order}
        response = bob.post("/api/v1/clusters/falcon/clone", order, "application/json")
        assert (response.status_code, response.json()["errors"][0]["field"]) == (422, field), order


def test_only_its_owner_adds_a_clone_to_a_script(cast):
    order = {"url": "/home/carol/project", "script": cast.script.pk}
    response = cast.api(cast.carol).post("/api/v1/clusters/falcon/clone", order, "application/json")
    assert response.status_code == 403


def test_the_new_job_form_takes_a_repository(site, node, cast, repository, page):
    commit = repository.commit({"train.py": "print(1)\n"})
    site.visit(page, cast, cast.bob, "/jobs/new")
    page.get_by_role("button", name="From Git").click()
    page.get_by_label("The repository’s URL").fill("-x")
    page.keyboard.press("Enter")
    expect(page.locator("#drop-git")).to_contain_text("Write the repository as")
    assert_accessible(page)
    page.get_by_label("The repository’s URL").fill(repository.url)
    page.get_by_role("button", name="Clone", exact=True).click()
    operations.perform(wait_for(Chore.objects.last).pk)
    expect(page.locator("#script")).to_contain_text(commit[:10])
