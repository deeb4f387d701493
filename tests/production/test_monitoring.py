import os
import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from jobs.runtime import locks, workers


def problems(client):
    response = client.get("/readyz")
    assert response.status_code == (503 if response.json()["problems"] else 200)
    return " ".join(response.json()["problems"])


def test_readiness_and_a_banner_notice_a_dead_worker(cast, client):
    bob = cast.browser(cast.bob)
    with workers.holding_a_slot():
        assert problems(client) == ""
        assert "No worker" not in bob.get("/").text

    assert problems(client) == "No worker is running."
    assert "No worker is running. Jobs on a cluster carry on" in bob.get("/").text
    assert client.get("/healthz").status_code == 200


@pytest.mark.parametrize(("file", "words"), [("worker-0", "No worker"), ("swept", "beat")])
def test_readiness_notices_a_process_that_has_gone_silent(cast, client, file, words):
    with workers.holding_a_slot():
        os.utime(locks.path_of(file), (0, time.time() - 60))
        assert words in problems(client)


def test_a_worker_for_one_cluster_serves_no_other(cast, client):
    account = cast.falcon.account_of(cast.bob)
    with workers.holding_a_slot(["eagle"]):
        assert problems(client) == "No worker serves falcon."
        with workers.holding_a_slot(), workers.holding_a_slot(["falcon"]) as dedicated:
            assert workers.slot_for(account, workers.alive()) == dedicated


def test_metrics_need_their_token(cast, client, settings):
    cast.job(state="failed")
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404
    settings.MUSTER_METRICS_TOKEN = "scrape"
    assert cast.browser(cast.root).get("/metrics").status_code == 401

    text = client.get("/metrics", headers={"Authorization": "Bearer scrape"}).text
    gauges = {gauge.name: gauge.samples for gauge in text_string_to_metric_families(text)}
    (jobs,) = gauges["muster_jobs"]
    assert (jobs.labels, jobs.value) == ({"cluster": "falcon", "state": "failed"}, 1)
    assert gauges["muster_workers"][0].value == 0
