import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow
# The run with the rate 0 never ends.
SCRIPT = """
import argparse, time
parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float)
rate = parser.parse_args().lr
for step in range(1, 6):
    print(f"step={step} loss={abs(rate - 0.01) + 1 / step:.4f}")
time.sleep(0 if rate else 600)
"""


def test_a_sweep_runs_in_turns_names_its_best_run_and_is_cancelled(portal, slurm, page):
    script = portal.bob.upload(SCRIPT)
    portal.sign_in(page, "bob")
    page.goto(f"{portal.url}/jobs/new?script={script}")
    page.get_by_label("Cluster", exact=True).select_option("slurm")
    page.get_by_label("Environment", exact=True).select_option("plain")
    page.get_by_label("GPUs a node").fill("2")
    page.get_by_text("Try several values").click()
    page.get_by_label("Values to try").fill("--lr 0.1, 0.01, 0, 0.5")
    page.get_by_label("Jobs at once").fill("1")
    expect(page.locator("#cost")).to_contain_text(re.compile(r"8 GPU-hours.*1 at once", re.DOTALL))
    page.get_by_role("button", name="Submit 4 jobs").click()

    expect(page.locator("#counts")).to_have_text(
        "1 waiting, 1 running, 2 succeeded", timeout=300_000
    )
    expect(page.locator("#best")).to_contain_text("--lr 0.01, with loss 0.2")
    expect(page.locator("canvas").first).to_be_visible()

    page.get_by_role("button", name="Cancel all").click()
    page.get_by_role("dialog").get_by_role("button", name="Cancel all").click()
    expect(page.locator("#counts")).to_have_text("2 succeeded, 2 cancelled", timeout=300_000)
    slurm.wait_until_idle()
