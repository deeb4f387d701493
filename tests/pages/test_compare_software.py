"""Compare shows how runs' code and packages differ."""

from bs4 import BeautifulSoup

from jobs.models import PackageList
from tests.harness.projects import add_project
from tests.harness.site import change
from tests.pages.job.test_metrics import compare_url, trained


def run_of(cast, files, commit="a", dirty=False):
    git = {"commit": commit * 40, "branch": "main", "dirty": dirty, "url": "", "folder": ""}
    cast.script = add_project(cast.bob, files, "origin", git=git).script
    return cast.job(state="succeeded")


def test_the_commits_and_the_lines_that_differ_are_shown(cast):
    jobs = [run_of(cast, {"train.py": f"rate = {n}\n"}, "abc"[n], n == 1) for n in range(3)]
    bob = cast.browser(cast.bob)
    page = bob.get(compare_url(*jobs)).text
    assert all(words in page for words in ("a" * 10, f"{'b' * 10} + changes", "rate = 1"))
    assert "rate = 2" not in page
    assert "rate = 2" in bob.get(f"{compare_url(*jobs)}&code={jobs[2].pk}").text


def test_another_reader_learns_nothing_of_a_private_file_not_even_that_it_differs(cast):
    jobs = [run_of(cast, {"train.py": "", ".env": f"KEY={key}\n"}) for key in ("tulip", "daisy")]
    assert "KEY=daisy" in cast.browser(cast.bob).get(compare_url(*jobs)).text
    for reader in (cast.carol, cast.root):
        page = cast.browser(reader).get(compare_url(*jobs))
        assert ("KEY=" in page.text, page.context["code"].count) == (False, 0)
        assert "private to their owner are not compared" in page.text


def test_the_owners_private_file_is_folded_away(cast):
    jobs = [run_of(cast, {"train.py": f"# {key}", ".env": f"KEY={key}"}) for key in "ab"]
    page = cast.browser(cast.bob).get("/compare/", {"job": [job.pk for job in jobs]})
    folds = BeautifulSoup(page.text, "html.parser").select(".changed-file")
    assert {fold.span.text: fold.has_attr("open") for fold in folds} == {
        "train.py": True,
        ".env": False,
    }


def test_jobs_are_said_to_have_run_the_same_code_only_if_muster_kept_it(cast):
    url, bob = compare_url(cast.job(), cast.job()), cast.browser(cast.bob)
    assert "ran the same code" in bob.get(url).text
    cast.script.versions.update(digest="", files={}, cluster_path="/work/project")
    page = bob.get(url).text
    assert ("ran the same code" in page, "may have changed" in page) == (False, True)


def test_only_the_packages_that_differ_are_listed(cast):
    old = {"python": "3.10.4", "numpy": "1.26.4", "six": "1.16.0"}
    new = old | {"python": "3.11.2", "optree": "0.12"}
    lists = [PackageList.objects.create(digest=n, packages=p) for n, p in enumerate([old, new])]
    jobs = [cast.job() for _ in range(4)]
    for job, packages in zip(jobs, [*lists, lists[0]], strict=False):
        change(job.attempt, package_list=packages)
    page = cast.browser(cast.carol).get(compare_url(*jobs))
    found = page.context["packages"]
    assert found.rows == [("python", ["3.10.4", "3.11.2"]), ("optree", [None, "0.12"])]
    assert [group.jobs for group in found.groups] == [[jobs[0], jobs[2]], [jobs[1]]]
    assert f"There is no list for #{jobs[3].pk}." in page.text


def test_jobs_that_wait_for_others_and_link_inputs_can_be_compared(cast):
    jobs = [cast.job(after=[n], inputs={"raw": {"path": f"/scratch/{n}"}}) for n in (7, 8)]
    found = dict(cast.browser(cast.bob).get(compare_url(*jobs)).context["differences"])
    assert found == {"After": ["7", "8"], "Input raw": ["/scratch/7", "/scratch/8"]}


def test_a_value_is_shown_without_the_noise_of_arithmetic(cast):
    job = trained(cast, "epoch 1 loss: 0.06000000000000001\n")
    page = cast.browser(cast.bob).get(compare_url(job)).text
    assert ("0.06\n" in page, "0.060" in page) == (True, False)
