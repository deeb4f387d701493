"""The main story, with nothing faked: Chromium, Redis, a Celery worker, sshd, Slurm, TensorFlow.

With MUSTER_SCREENSHOTS=docs/images, it also renews the pictures in the docs.
"""

import os
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from jobs.examples import EXAMPLES
from tests.harness.api import Job
from tests.harness.machine import TENSORFLOW_PYTHON, require, wait_for

pytestmark = pytest.mark.slow
FASHION_MNIST = "/usr/share/datasets/fashion-mnist"
PASSWORD = "seven green kites"
TASKS = ["chief-0", "worker-0", "worker-1", "worker-2", "ps-0"]
TRAINING_MS = 500_000


def photograph(page, name, height):
    if folder := os.environ.get("MUSTER_SCREENSHOTS"):
        page.set_viewport_size({"width": 1440, "height": height})
        page.evaluate("scrollTo(0, 0)")
        page.screenshot(path=Path(folder, name))
        page.set_viewport_size({"width": 1440, "height": 900})


def sign_in(page, portal):
    portal.shell(f"u = User.objects.get(username='bob'); u.set_password({PASSWORD!r}); u.save()")
    page.goto(portal.url)
    page.get_by_label("Username or email").fill("bob")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()


def fill_in_the_form(page):
    page.get_by_role("link", name="New job").click()
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose files").click()
    chooser.value.set_files(EXAMPLES[0].folder / "train.py")
    expect(page.get_by_role("radio", name="Parameter server")).to_be_checked()
    page.get_by_label("Name", exact=True).fill("Fashion-MNIST")
    page.get_by_label("Arguments", exact=True).fill(
        f"--data {FASHION_MNIST} --epochs 16 --steps 40"
    )
    page.get_by_label("Cluster", exact=True).select_option("slurm")
    page.get_by_label("Environment", exact=True).select_option("tf")
    page.get_by_label("Nodes", exact=True).fill("3")
    page.get_by_label("GPUs a node").fill("2")
    page.get_by_label("Parameter servers").fill("1")


def lines_of(page, task):
    return page.get_by_role("log").locator(f".line:has([data-log={task}])")


@pytest.mark.timeout(1200)
def test_an_uploaded_script_trains_on_three_nodes_with_live_logs(portal, slurm, page):
    require(TENSORFLOW_PYTHON, FASHION_MNIST)
    sign_in(page, portal)
    fill_in_the_form(page)

    preview = page.locator("#preview")
    expect(preview.get_by_role("img", name="2 GPUs")).to_have_count(3)
    expect(preview.locator(".node")).to_have_count(3)
    expect(preview.locator("[data-task=ps-0]")).to_contain_text("CPU")
    expect(preview.get_by_text("#SBATCH --nodes=3")).to_be_visible()
    expect(preview).to_contain_text("At most 6 GPU-hours")
    photograph(page, "new-job.png", height=1020)
    page.get_by_role("button", name="Submit job").click()

    state = page.locator("#job-head [data-state]")
    expect(state).to_be_visible()
    job = Job(id=int(re.search(r"/jobs/(\d+)/", page.url)[1]))
    page.evaluate("window.neverReloaded = true")
    for task in TASKS:
        first = "Reading Fashion-MNIST" if task == "chief-0" else "Serving as"
        expect(lines_of(page, task).filter(has_text=first)).to_have_count(1, timeout=TRAINING_MS)
    expect(state).to_have_text("Running")
    running = portal.job(job)
    owner = slurm.admin(f"squeue -h -j {running.scheduler_id} -o %u").strip()
    assert owner == slurm.logins[1], "bob's own account"

    expect(page.get_by_role("log")).to_contain_text("Epoch 13/16", timeout=TRAINING_MS)
    photograph(page, "job.png", height=900)
    expect(state).to_have_text("Succeeded", timeout=TRAINING_MS)
    results = lines_of(page, "chief-0").filter(has_text="test_accuracy")
    expect(results).to_have_count(16)
    assert float(results.last.inner_text().split()[-1]) >= 0.75
    assert page.evaluate("window.neverReloaded")

    expect(page.locator("[data-task][data-state=stopped]")).to_have_count(4)
    assert len({task["host"] for task in portal.job(job).tasks}) == 3
    slurm.wait_until_idle()
    wait_for(lambda: not slurm.processes(), what=slurm.processes)
