import json

import pytest
from asgiref.sync import async_to_sync

from jobs.lifecycle import status_files
from jobs.lifecycle.run_folder_sync import RunFolderSync
from jobs.models import PackageList, State

RECORD = {"python": "3.7.12", "pip": {"six": "1.16", "items": "2"}, "conda": {"cudnn": "7.6"}}


@async_to_sync
async def body_of(response):
    return b"".join([piece async for piece in response])


def report(job, **changes):
    sync = RunFolderSync(job.attempt)
    sync.add_record("packages", json.dumps(RECORD | changes).encode())
    sync.conclude(None, missing=False)
    job.attempt.refresh_from_db()
    return job


def test_equal_lists_are_stored_once_and_a_jobs_first_list_stands(cast):
    first, second = report(cast.job()), report(cast.job(), pip={"items": "2", "six": "1.16"})
    report(first, pip={"forged": "1"})
    assert first.attempt.package_list == second.attempt.package_list == PackageList.objects.get()
    assert "packages" not in first.attempt.records


@pytest.mark.parametrize(
    "pip",
    [
        {"a": "https://me:pw@example.edu/a.whl"},
        {"a\n--index-url x": "1"},
        {"a": "1\n"},
        {"a": ["1"]},
        {f"a{number}": "1" for number in range(4001)},
    ],
)
def test_a_list_that_is_not_names_and_versions_is_ignored(cast, pip):
    assert report(cast.job(), pip=pip).attempt.package_list is None


def test_the_lab_sees_the_list_and_downloads_it_for_pip(cast):
    job, carol = report(cast.job()), cast.browser(cast.carol)
    assert "Python 3.7.12 had 2 packages" in carol.get(f"/jobs/{job.pk}/details/").text
    listed = cast.api(cast.carol).get(f"/api/v1/jobs/{job.pk}/packages").json()
    assert listed == {"python": "3.7.12", "packages": RECORD["pip"], "conda": RECORD["conda"]}
    text = body_of(carol.get(f"/api/v1/jobs/{job.pk}/requirements.txt"))
    assert text == b"# Python 3.7.12\nitems==2\nsix==1.16\n# conda: cudnn=7.6\n"


def test_a_job_from_an_earlier_release_says_that_it_has_no_list(cast):
    job = cast.job(state=State.SUCCEEDED)
    ran = status_files.read("task", b'{"state": "exited", "exit_code": 0}')
    job.attempts.update(records={"task-worker-0": ran})
    assert "Earlier releases" in cast.browser(cast.bob).get(f"/jobs/{job.pk}/details/").text
    assert cast.api(cast.bob).get(f"/api/v1/jobs/{job.pk}/packages").status_code == 404
