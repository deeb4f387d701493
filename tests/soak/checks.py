"""Each job against what the cluster itself recorded."""

import json
import re
from datetime import datetime
from itertools import groupby, pairwise
from pathlib import Path
from types import SimpleNamespace

from tests.faults.invariants import assert_charged_as_recorded
from tests.harness.machine import wait_for


def check(run, history, slurm, faults):
    """Return the job, if it had a true outcome, ran once, kept its log and was charged truly."""
    job = run.person.wait_until_settled(run.job)
    folder = Path(job.run_folder or "/nowhere")
    logs = [_text(folder / f"attempts/{n + 1}/logs/worker-0.log") for n in range(job.attempt)]
    attempts = history.of(job)
    recorded = _recorded(slurm, attempts[-1])

    assert job.state in _true_outcomes(run, job, attempts[-1], recorded, logs[-1], faults), (
        f"{job.state} ({job.summary}), where Slurm has {recorded}, and said: "
        + _text(folder / f"attempts/{job.attempt}/logs/scheduler.log")[-600:]
    )
    starts = _text(folder / "output/starts").split().count("worker-0")
    submissions = [list(runs) for _, runs in groupby(attempts, lambda each: each.token)]
    requeued = [
        runs[0].scheduler_id for runs in submissions if runs[0].scheduler_id in faults.requeued
    ]
    requeues = sum(faults.requeued.count(n) + slurm.requeues_for_dead_nodes(n) for n in requeued)
    assert starts <= len(submissions) + requeues, f"it ran {starts} times"
    _check_resumes(run, submissions, logs, slurm)
    if run.parent:
        _check_chain(run, job, attempts[0])
    for number, log in enumerate(logs, start=1):
        wait_for(
            lambda: run.person.log(job, attempt=number) == log,  # noqa: B023
            30,
            f"the copy of attempt {number}'s log to match",
        )
    assert run.heard.endswith(logs[-1]), "the stream differs from the log"
    assert len(logs) > 1 or run.heard == logs[0], "the stream has more than the log"
    for runs in submissions:
        _check_submission(runs, slurm, faults)
    return job


def _check_resumes(run, submissions, logs, slurm):
    """Each has a cause, each preemption leads to one, and it goes on from what was saved."""
    *resumed, last = (runs[-1] for runs in submissions)
    assert last.outcome != "preempted", "it never came back"
    by_itself = [e for e in resumed if e.outcome != "preempted" and e.number != run.resumed_from]
    recorded = [_recorded(slurm, each) for each in by_itself]
    assert recorded in ([], ["NODE_FAIL"] * run.spec["auto_resume"]), f"resumed after {recorded}"
    for before, after in pairwise(log for log in logs if log.startswith("line")):
        if saved := re.search(r"saved (\d+)\n", before):
            assert after.startswith(f"line {saved[1]} "), "it did not go on from its checkpoint"


def _check_chain(run, job, first):
    """It was sent only once its parent had succeeded, and was given that one's output."""
    parent = run.person.job(run.parent.job)
    if not first.submitted:
        return
    assert parent.state == "succeeded", f"it was sent, though its parent is {parent.state}"
    assert first.submitted >= datetime.fromisoformat(parent.ended).timestamp(), "it went early"
    if first.scheduler_id:
        [link] = Path(job.run_folder).glob("*/before")
        assert link.resolve() == Path(parent.run_folder, "output").resolve()


def _check_submission(runs, slurm, faults):
    """`runs` are the attempts that one job of Slurm's made, with its requeues."""
    last = runs[-1]
    assert slurm.jobs_named(last.token) == bool(last.scheduler_id), "Slurm has another copy"
    charge = SimpleNamespace(
        scheduler_id=last.scheduler_id,
        gpus=last.gpus,
        gpu_hours=sum(each.charged for each in runs),
        attempt=len(runs),
    )
    assert_charged_as_recorded(slurm, charge, _heard_late_by(slurm, last, faults), last.token)


def _true_outcomes(run, job, attempt, recorded, log, faults):
    """There are two where a cancel or a fault came just as the script ended."""
    if run.exit_code == 0 and log.endswith("the end\n"):
        yield "succeeded"
    if run.exit_code in (task["exit_code"] for task in job.tasks) and run.exit_code:
        yield "failed"
    asked = run.cancel_after is not None or job.scheduler_id in faults.cancelled
    if asked and recorded in ("CANCELLED", ""):
        yield "cancelled"
    if run.cancel_after is not None and attempt.asked:  # It may have saved and gone by then.
        yield "cancelled"
    if run.parent and not recorded and run.person.job(run.parent.job).state != "succeeded":
        yield "cancelled"
    if recorded == "NODE_FAIL" or (recorded == "FAILED" and _had_no_step(attempt, faults)):
        yield "failed"


def _had_no_step(attempt, faults):
    """Slurm 22.05 can refuse every step of a GPU job that it starts just after a restart."""
    started = Path(attempt.folder, "status/started.json")
    if not started.exists() or any(started.parent.glob("arrived-*")):
        return False
    at = json.loads(started.read_text())["time"]
    is_just_after = any(began <= at <= until + 15 for began, until in faults.outages)
    said = _text(Path(attempt.folder, "logs/scheduler.log"))
    return is_just_after and said.endswith("Invalid generic resource (gres) specification\n")


def _heard_late_by(slurm, attempt, faults):
    """The seconds from a job's end in an outage of the controller to the end that Slurm records."""
    result = _text(Path(attempt.folder, "status/result.json"))
    ended = json.loads(result)["time"] if result else 0
    if not any(began - 2 <= ended <= until for began, until in faults.outages):
        return 0
    return int(_last_run(slurm, attempt, "End")) - ended


def _recorded(slurm, attempt):
    return _last_run(slurm, attempt, "State").partition(" ")[0] if attempt.scheduler_id else ""


def _last_run(slurm, attempt, column):
    runs = f"-D -S now-1day -j {attempt.scheduler_id} --name {attempt.token}"
    said = slurm.admin(f"SLURM_TIME_FORMAT=%s sacct -nPX {runs} -o {column}")
    return said.strip().rpartition("\n")[2]


def _text(path):
    return path.read_text() if path.exists() else ""
