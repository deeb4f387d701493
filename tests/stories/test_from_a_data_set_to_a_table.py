"""From a data set to the paper's table with no terminal: Chromium, Redis, sshd and Slurm."""

import csv
import io
import re
import statistics
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.harness.browser import assert_accessible
from tests.harness.machine import wait_for
from tests.harness.wheels import wheel
from tests.uploads.samples import zipped

pytestmark = pytest.mark.slow
JOBS_MS = 300_000
READINGS = [3, 5, 10]
PREPARE = """
import os, pathlib, time
import labkit

readings = sorted(int(file.read_text()) for file in pathlib.Path("readings").glob("*.txt"))
print("labkit", labkit.__version__, "read", readings, flush=True)
output = pathlib.Path(os.environ["MUSTER_OUTPUT_DIR"])
while not (output / "go").exists():  # until the test has seen the sweep wait
    time.sleep(0.05)
(output / "total").write_text(str(sum(readings)))
"""
TRAIN = """
import argparse

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float)
parser.add_argument("--seed", type=int)
args = parser.parse_args()
total = int(open("input/total").read())
peak = {0.1: [40, 42, 47], 0.01: [60, 20, 25]}[args.lr][args.seed - 1] + total
for epoch, percent in enumerate([10, peak, 15], start=1):
    print(f"epoch {epoch} val_acc: {percent / 100}")
"""
# With the readings' total. The best single run has the worse learning rate.
PEAKS = {"0.1": [0.58, 0.60, 0.65], "0.01": [0.78, 0.38, 0.43]}


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def box(page, label):
    return page.get_by_label(label, exact=True)


def choose(page, button, name, data):
    with page.expect_file_chooser() as chooser:
        press(page, button)
    chooser.value.set_files({"name": name, "mimeType": "application/zip", "buffer": data})


def upload_the_data_set(page):
    follow(page, "Files")
    archive = zipped({f"readings/{each}.txt": str(each).encode() for each in READINGS})
    choose(page, "Upload files", "readings.zip", archive)
    page.get_by_role("link", name="Unpack").click()
    press(page, "Unpack")
    follow(page, "Open the folder")
    expect(page.get_by_role("link", name="10.txt", exact=True)).to_be_visible()
    box(page, "More for readings").click()
    press(page, "Name as a data set")
    press(page, "Save")
    expect(page.locator(".dataset")).to_contain_text("readings")


def upload_the_project_and_build_its_environment(page):
    follow(page, "New job")
    name, data = wheel("labkit", "1.4")
    files = {
        "train.py": TRAIN.encode(),
        "prepare.py": PREPARE.encode(),
        "requirements.txt": b"--no-index\r\n--find-links wheels\r\nlabkit>=1  # ours\r\n",
        f"wheels/{name}": data,
    }
    choose(page, "Choose files", "study.zip", zipped(files))
    box(page, "Name").fill("Prepare")
    press(page, "Build from requirements.txt")
    press(page, "Build")
    page.get_by_role("link", name="Use it for the job").click(timeout=JOBS_MS)
    expect(box(page, "Environment")).to_have_value("study")
    expect(box(page, "Name")).to_have_value("Prepare")


def preview_of(page, inputs):
    with page.expect_response("**/jobs/new/preview") as preview:
        box(page, "Inputs").fill(inputs)
    return preview.value.text()


def submit_the_preparation(page):
    page.get_by_text("Run another file, a module or a command").click()
    box(page, "File to run").fill("prepare.py")
    page.get_by_text("Data and variables").click()
    # The check passes a path if the login node is slow to answer, so it may take a second try.
    wait_for(lambda: "reedings on falcon. The nearest" in preview_of(page, "readings=~/reedings"))
    box(page, "Inputs").clear()
    box(page, "Add an input").select_option("dataset:readings")
    expect(page.locator("#shown-chain")).to_contain_text("./readings")
    assert_accessible(page)
    press(page, "Submit job")
    expect(page.get_by_role("log")).to_contain_text(f"labkit 1.4 read {READINGS}", timeout=JOBS_MS)
    return int(re.search(r"/jobs/(\d+)/", page.url)[1])


def queue_the_sweep(page):
    follow(page, "Use this job’s output")
    script = box(page, "Script")
    script.select_option(script.locator("option", has_text="study").get_attribute("value"))
    page.get_by_text("Try several values").click()
    box(page, "Values to try").fill("lr=0.1,0.01\nseed=1..3")
    expect(page.locator("#shown-runs")).to_contain_text("--lr 0.01 --seed 3")
    page.locator("#submit").click()


@pytest.mark.timeout(900)
def test_a_member_goes_from_a_data_set_to_a_table_of_means(new_portal, slurm, page):
    portal = new_portal(slurm, redis=True)
    portal.sign_in(page, "bob")
    upload_the_data_set(page)
    upload_the_project_and_build_its_environment(page)
    preparation = submit_the_preparation(page)
    queue_the_sweep(page)

    expect(page.locator("#counts")).to_contain_text("6 waiting")
    expect(page.locator("#parents")).to_contain_text("Prepare")
    run_folder = portal.get(f"/jobs/{preparation}").json()["run_folder"]
    Path(run_folder, "output/go").touch()
    expect(page.locator("#counts")).to_contain_text("6 succeeded", timeout=JOBS_MS)
    expect(page.locator("#best")).to_contain_text("lr=0.1")
    expect(page.locator("#groups")).to_contain_text(
        re.compile(r"0\.610* ± 0\.036.*0\.530* ± 0\.21", re.S)
    )
    assert_accessible(page)

    with page.expect_download() as download:
        follow(page, "CSV")
    rows = csv.DictReader(io.StringIO(download.value.path().read_text(encoding="utf-8-sig")))
    table = {row["lr"]: [float(row[name]) for name in ("runs", "mean", "std")] for row in rows}
    assert table == {
        lr: pytest.approx([3, statistics.mean(peaks), statistics.stdev(peaks)])
        for lr, peaks in PEAKS.items()
    }
    assert "Traceback" not in portal.output
