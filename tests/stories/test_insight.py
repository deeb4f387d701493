import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.harness.machine import TENSORFLOW_PYTHON, require, wait_for

pytestmark = pytest.mark.slow

KERAS = """
    import json, os
    import keras, numpy as np
    x = np.random.rand(64, 4)
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
    model.compile('sgd', 'mse')
    board = keras.callbacks.TensorBoard('logs')
    history = model.fit(x, x.sum(1), epochs=3, validation_split=0.25, callbacks=[board]).history
    json.dump(history, open(os.environ['MUSTER_OUTPUT_DIR'] + '/history.json', 'w'))
"""
# worker-1 raises, and is slow to exit. worker-0 loses it, and exits first.
CULPRIT_EXITS_LAST = """
    import atexit, os, time
    raised = os.environ['MUSTER_OUTPUT_DIR'] + '/raised'
    if os.environ['MUSTER_TASK'] == 'worker-1':
        atexit.register(lambda: (open(raised, 'w'), time.sleep(600)))
        open('data/shard-1.csv')
    while not os.path.exists(raised):
        time.sleep(0.05)
    class UnavailableError(Exception): pass
    raise UnavailableError('Collective ops is aborted by: Stream removed')
"""
TAKES_NO_FLAGS = """
    import argparse
    argparse.ArgumentParser().parse_args()
    print('loss: nan')
"""


def values(portal, job, name, **wanted):
    everything = portal.get(f"/jobs/{job.id}/metrics", params={"name": name}).json()["series"]
    chosen = (series for series in everything if wanted.items() <= series.items())
    return [point["value"] for series in chosen for point in series["points"]]


def test_what_keras_prints_and_writes_reaches_the_api(portal):
    require(TENSORFLOW_PYTHON)
    job = portal.run(KERAS, environment="tf", gpus_per_node=1)
    assert job.state == "succeeded", portal.account_of(job)
    history = json.loads(Path(job.run_folder, "output/history.json").read_text())

    assert values(portal, job, "loss") == pytest.approx(history["loss"], abs=1e-4)
    assert values(portal, job, "val_loss") == pytest.approx(history["val_loss"], abs=1e-4)
    written = wait_for(lambda: values(portal, job, "epoch_loss", run="logs/validation"))
    assert written == pytest.approx(history["val_loss"])
    usage = portal.get(f"/jobs/{job.id}/metrics", params={"name": "memory_mb"}).json()["usage"]
    assert usage[0]["last"] > 10
    # The test cluster's GPUs exist only in the scheduler's books.
    (warning,) = job.warnings
    assert warning.startswith("TensorFlow did not see the GPUs granted to worker-0")


def test_the_task_at_fault_is_blamed_though_a_bystander_exits_first(portal):
    job = portal.run(CULPRIT_EXITS_LAST, mode="multi-worker", nodes=2)

    assert (job.state, job.task("worker-0")["exit_code"]) == ("failed", 1)
    assert job.summary == "worker-1 could not find the file or folder data/shard-1.csv."
    assert job.diagnosis["task"] == "worker-1"
    assert "    open('data/shard-1.csv')" in job.diagnosis["lines"]


def test_one_button_runs_a_failed_job_again_with_its_fix(portal, page):
    job = portal.run(TAKES_NO_FLAGS, mode="multi-worker", role_flags=True)
    portal.sign_in(page)
    page.goto(f"{portal.url}/jobs/{job.id}/")
    expect(page.locator("#diagnosis")).to_contain_text("rejected the role flags")

    page.get_by_role("link", name="Run again with this fix").click()
    page.locator("#submit").click()

    expect(page.get_by_text("The loss became NaN")).to_be_visible()
    expect(page.locator("[data-state=succeeded]").first).to_be_visible()
