"""The client's sweeps, against the web side alone."""

import pytest

from jobs.models import Job, State
from portal.accounts.models import ApiToken
from portal.cli import main
from tests.submission.test_sweep_runs import HYDRA


@pytest.fixture
def muster(site, cast, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MUSTER_URL", site.url)
    monkeypatch.setenv("MUSTER_TOKEN", ApiToken.issue(cast.bob, "test"))
    (tmp_path / "train.py").write_text(HYDRA)
    return lambda *words: (main([*map(str, words)]), *capfd.readouterr())


def test_a_sweep_is_previewed_submitted_listed_cancelled_and_followed(muster, cast):
    parent = cast.job()
    submit = ("submit", "train.py", "--sweep", "seed=1..3", "--sweep", "--lr=0.1,0.2")
    submit += ("--at-once", 2, "--after", parent.pk, "--input", "raw=/scratch/x")
    submit += ("--tag", "paper", "--note", "For table 2", "--key", "once")
    code, out, err = muster(*submit, "--dry-run")
    assert (code, "6 runs, 2 at once" in out, "seed=3 --lr 0.2" in out) == (0, True, True), err

    number = muster(*submit)[1].strip()
    last = Job.objects.filter(sweep=number).latest("pk")
    assert (last.spec.args, last.tag_names, last.note) == (
        ["seed=3", "--lr", "0.2"],
        ["paper"],
        "For table 2",
    )
    assert (last.parents.get(), last.spec.inputs["raw"].path) == (parent, "/scratch/x")
    assert len(muster("status", "--tag", "paper")[1].splitlines()) == 7

    muster("cancel", "--sweep", number)
    code, out, err = muster(*submit, "--follow")
    assert (code, out.count("cancelled"), "has ended: 6 cancelled" in err) == (1, 6, True)
    Job.objects.update(state=State.SUCCEEDED)
    assert muster(*submit, "--follow")[0] == 0
    code, _, err = muster("submit", "train.py", "--sweep", "seed=1..99999999999")
    assert (code, "a sweep can have 1,000" in err) == (1, True)
