"""Make a release's fixtures: python -m tests.compat.record_release CHECKOUT NAME

CHECKOUT is a clean copy of the release. Its portal runs a small lab's jobs on the test Slurm, once
on each database. Every key, token and password in the result is made for these fixtures alone.

    releases/NAME/
      code.tar.xz          the release's packages, without static files
      migrations.json      the checksum of each of its migrations
      sqlite/, postgresql/
        data.tar.xz        the data folder, as a killed portal left it
        database.sql.xz    what pg_dump made of the database, for PostgreSQL
        backup.tar.gz      what `muster backup` made
        recorded.json      what the release answered, and the secrets that open it
"""

import argparse
import io
import json
import lzma
import re
import subprocess
import tarfile
import tempfile
import textwrap
import zipfile
from pathlib import Path

from tests.compat.answers import Browser, answer, rows
from tests.compat.released import MIGRATION_FILES, RELEASES, ReleasedPortal, checksum, unpack
from tests.harness.api import Job, Person
from tests.harness.machine import wait_for
from tests.harness.services import POSTGRES_BIN, Postgres
from tests.testbed.slurm import SlurmCluster

PASSWORD = "only-for-these-fixtures"
# Slurm counts whole seconds, so a job that is to be charged must last for more than one.
TRAINS = """
    import argparse, time
    from model.loss import loss_at
    parser = argparse.ArgumentParser()
    parser.add_argument('--lr', type=float, default=0.1)
    rate = parser.parse_args().lr
    print('\\x1b[32mdébut\\x1b[0m', open('labels.txt', encoding='utf-8').read())
    for step in range(1, 9):
        print(f'step {step}/8 loss={loss_at(step) + rate:.4f}')
        time.sleep(0.15)
"""
WRITES_EVENTS = """
    import os
    import tensorflow.compat.v1 as tf
    with tf.Graph().as_default():
        writer = tf.summary.FileWriter(os.environ['MUSTER_OUTPUT_DIR'] + '/train')
        for step in range(1, 6):
            value = tf.Summary.Value(tag='accuracy', simple_value=step / 8)
            writer.add_summary(tf.Summary(value=[value]), step)
        writer.close()
"""
FAILS = "import time\nprint('loading')\ntime.sleep(1.2)\nimport no_such_package"
# The API shows little of these. The daily totals are what a budget is checked against.
MODELS = ("jobs.Attempt", "jobs.Event", "jobs.DailyUse", "jobs.Preset")
AT_REST = """
busy = Attempt.objects.filter(is_open=True) | Attempt.objects.filter(is_followed=True)
result = not (busy.exists() or Job.objects.exclude(metrics_due_at=None).exists())
"""


def record_release(checkout, folder):
    folder.mkdir(parents=True, exist_ok=True)
    pack(folder / "code.tar.xz", [checkout / name for name in ("jobs", "portal", "templates")])
    with tempfile.TemporaryDirectory() as name, SlurmCluster() as slurm, Postgres() as postgres:
        code = unpack(folder / "code.tar.xz", Path(name))
        with ReleasedPortal(code) as portal:
            files = portal.shell(MIGRATION_FILES)
        write_json(folder / "migrations.json", {key: checksum(files[key]) for key in sorted(files)})
        for database, url in {"sqlite": None, "postgresql": postgres.new_database()}.items():
            with ReleasedPortal(code, redis=True, database_url=url) as portal:
                record_portal(portal, slurm, folder / database)
            if url:
                dump(url, folder / database / "database.sql.xz")


def record_portal(portal, slurm, folder):
    folder.mkdir(exist_ok=True)
    portal.set_up(slurm, max_gpus=6, gpu_hours=500, member_max_waiting=20)
    keys = {"alice": portal.connect(slurm), "bob": portal.connect(slurm, "bob", slurm.logins[1])}
    portal.start()
    with Browser(portal.url) as browser:
        browser.get(portal.link())
        browser.visit("/account")
        browser.submit("/account/password", new_password1=PASSWORD, new_password2=PASSWORD)
        jobs = use(portal, browser)
        wait_for(lambda: portal.shell(AT_REST), what="the last logs and curves")
        portal.kill("worker", "beat")
        recorded = {
            "token": portal.token,
            "password": PASSWORD,
            "keys": keys,
            "jobs": {name: job.id for name, job in jobs.items()},
            "pages": pages_of(jobs),
            "answers": answers_of(portal, browser, jobs),
            "rows": rows(portal, MODELS),
        }
    portal.muster("backup", folder / "backup.tar.gz")
    portal.kill()
    assert "Traceback" not in portal.output, portal.output
    pack(folder / "data.tar.xz", sorted(portal.data.iterdir()))
    write_json(folder / "recorded.json", recorded)


def use(portal, browser):
    """Do what a lab does, and return its jobs by name."""
    bob = Person(portal.url, portal.muster("token", "bob").stdout.strip(), portal.defaults)
    script = portal.upload(project("1 / step"), "digits.zip", entry="train.py")
    size = {"mode": "multi-worker", "nodes": 2, "gpus_per_node": 1}
    jobs = {
        "trained": portal.submit(script, name="Première run", env={"SEED": "7"}, **size),
        "failed": bob.submit(FAILS, name="Missing package", gpus_per_node=1),
        "events": portal.submit(WRITES_EVENTS, name="Event files", environment="tf"),
    }
    second = {"file": ("digits.zip", project("2 / step"))}
    portal.post(f"/scripts/{script}/versions", files=second).raise_for_status()
    grid = {"name": "Rates", "grid": {"--lr": ["0.5", "0.25"]}, "gpus_per_node": 1}
    runs = portal.post("/sweeps", json=portal.spec(script, **grid)).json()["runs"]
    jobs |= {f"run-{n}": Job(**run["job"]) for n, run in enumerate(runs)}
    for job in jobs.values():
        portal.wait_until_settled(job)
    portal.wait_until_settled(bob.resume(jobs["failed"]))
    portal.post(f"/jobs/{jobs['failed'].id}/refund", json={"reason": "Ours"}).raise_for_status()

    form = {"script": script, "lab": "vision", "walltime_minutes": "45m", "args": "--lr 0.125"}
    browser.submit("/presets", preset_name="The usual", **portal.defaults, **size, **form)
    exception = {"member": "bob", "max_gpus": 2, "max_walltime_minutes": 600}
    portal.request("PUT", "/labs/vision/limits", json=exception).raise_for_status()
    more = {"max_gpus": 2, "reason": "A deadline"}
    bob.post("/labs/vision/requests", json=more).raise_for_status()

    pause = {"paused": True, "notice": "Maintenance"}
    portal.request("PATCH", "/labs/vision", json=pause).raise_for_status()
    jobs["held"] = held = portal.submit(script, name="Held back", script_version=1, **size)
    portal.post(f"/jobs/{held.id}/hold", json={"reason": "After the upgrade"}).raise_for_status()
    portal.request("PATCH", "/labs/vision", json={"paused": False}).raise_for_status()
    portal.wait_until(held, lambda now: "After the upgrade" in now.summary)
    return {name: portal.job(job) for name, job in jobs.items()}


def project(loss):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("train.py", textwrap.dedent(TRAINS))
        files.writestr("model/loss.py", f"def loss_at(step):\n    return {loss}\n")
        files.writestr("labels.txt", "zéro un deux")
    return archive.getvalue()


def answers_of(portal, browser, jobs):
    """Only answers that do not depend on the day, or on the examples that a release ships."""
    month = jobs["trained"].started[:7]
    lab = ["", "/members", "/limits", "/requests", "/ledger", "/audit"]
    routes = ["/jobs", "/sweeps/1", "/notices", "/clusters/falcon"]
    routes += [f"/labs/vision{part}" for part in (*lab, f"/ledger.csv?month={month}")]
    script = f"/scripts/{jobs['trained'].spec['script']}"
    routes += [script, f"{script}/versions", *(f"{script}/versions/{n}/archive" for n in (1, 2))]
    routes += [f"/jobs/{job.id}{part}" for job in jobs.values() for part in parts_of(job)]
    window = f"/jobs/{jobs['trained'].id}/window/"
    paths = [*(f"/api/v1{route}" for route in routes), window]
    answers = {path: answer(portal, browser, path) for path in paths}
    del answers["/api/v1/clusters/falcon"]["stale"], answers[window]["live"]
    for name, source in {"trained": "log", "events": "tensorboard"}.items():
        curves = answers[f"/api/v1/jobs/{jobs[name].id}/metrics"]["series"]
        assert source in [curve["source"] for curve in curves], curves
    return answers


def parts_of(job):
    yield from ("/plan", "/code")
    if job.started:
        yield "/metrics"
        for attempt in range(1, job.attempt + 1):
            yield f"/batch-script?attempt={attempt}"
            for log in (*(task["name"] for task in job.tasks), "launcher-0", "scheduler"):
                yield f"/logs/{log}?attempt={attempt}"


def pages_of(jobs):
    """Pages, each with phrases from the stored data that it shows."""
    trained, failed = jobs["trained"], jobs["failed"]
    return {
        "/": [jobs["held"].name],
        "/account": ["Made on the server"],
        "/jobs/": [job.name for job in jobs.values()],
        "/jobs/?q=package": [failed.name],
        f"/jobs/{trained.id}/": [trained.name, "step 8/8 loss=0.2250"],
        f"/jobs/{trained.id}/details/": [trained.token],
        f"/jobs/{trained.id}/metrics/charts/": ["loss", "0.225"],
        f"/jobs/{failed.id}/": ["no_such_package"],
        f"/jobs/{jobs['held'].id}/": ["After the upgrade"],
        "/jobs/sweeps/1/": ["Rates", "0.25"],
        "/jobs/new?preset=1": ["The usual", "--lr 0.125"],
        f"/scripts/{trained.spec['script']}/?version=1&file=model/loss.py": ["return 1 / step"],
        f"/scripts/{trained.spec['script']}/?file=model/loss.py": ["return 2 / step"],
        "/labs/vision/": ["bob"],
        "/labs/vision/limits": ["500"],
        "/labs/vision/ledger": ["Ours"],
        "/clusters/falcon/": ["node4"],
    }


def dump(url, target):
    command = [f"{POSTGRES_BIN}/pg_dump", "--no-owner", "--no-privileges", url]
    # Older versions of psql do not know the \restrict lines.
    sql = re.sub(rb"(?m)^\\(un)?restrict .*\n", b"", subprocess.check_output(command))
    target.write_bytes(lzma.compress(sql))


def pack(target, paths):
    def without_owner(member):
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return None if "__pycache__" in member.name else member

    with tarfile.open(target, "w:xz") as archive:
        for path in paths:
            archive.add(path, path.name, filter=without_owner)


def write_json(path, value):
    path.write_text(json.dumps(value, indent=1) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Make a release's fixtures.")
    parser.add_argument("checkout", type=Path)
    parser.add_argument("name")
    options = parser.parse_args()
    record_release(options.checkout, RELEASES / options.name)
