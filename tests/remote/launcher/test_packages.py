import pytest

from jobs.lifecycle import status_files
from jobs.remote.launcher import packages


@pytest.mark.slow
def test_even_the_shortest_job_lists_what_its_own_path_has(attempt):
    job = attempt("", env={"PYTHONPATH": "vendor:missing"})
    job.add("vendor/Our_Tool-1.0+cu12.dist-info/METADATA", "")
    job.add("vendor/pip-0.1.dist-info/METADATA", "")
    assert job.start().finish()["outcome"] == "succeeded"
    record = status_files.read("packages", (job.folder / "status/packages.json").read_bytes())
    assert record["python"].startswith("3.6.")
    assert (record["pip"]["our-tool"], record["pip"]["pip"]) == ("1.0+cu12", "0.1")


def test_every_kind_of_metadata_is_read_and_odd_ones_are_passed_over(tmp_path):
    stated = {"ours.egg-info": "0.3.dev1", "linked.egg-info": "https://me:pw@example.edu"}
    for name in (*stated, "six-1.16.0-py3.6.egg-info", "~umpy-1.0.dist-info", "bare.dist-info"):
        (tmp_path / name).mkdir()
    for name, version in stated.items():
        (tmp_path / name / "PKG-INFO").write_text(f"Metadata-Version: 1.1\nVersion: {version}\n")
    assert packages.python_packages([str(tmp_path)]) == {"ours": "0.3.dev1", "six": "1.16.0"}


def test_condas_packages_are_read_from_their_file_names(tmp_path):
    (tmp_path / "conda-meta").mkdir()
    for name in ("history", "ca-certificates-2024.2.2-hb_0.json", "python-3.7.1-h1_0.json"):
        (tmp_path / "conda-meta" / name).touch()
    assert packages.conda_packages(str(tmp_path)) == {"ca-certificates": "2024.2.2"}
