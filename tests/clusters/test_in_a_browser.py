import subprocess
from datetime import timedelta

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from jobs.models import Cluster
from jobs.planning.inventory import Inventory, Node, Queue
from tests.clusters.centre import CODE, KEY_AND_CODE
from tests.clusters.test_input_parsing import KEY
from tests.harness.api import WAITS
from tests.harness.browser import assert_accessible

pytestmark = pytest.mark.slow

PHONE = {"viewport": {"width": 390, "height": 844}, "color_scheme": "dark"}


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def step(page, label):
    return page.locator(f'[data-step="{label}"]')


def test_an_admin_adds_a_cluster_to_an_empty_portal(new_portal, slurm, page):
    portal, login = new_portal(), slurm.logins[-1]
    portal.apply(users={"alice": {"email": "alice@example.edu", "site_admin": True}})
    portal.sign_in(page)
    page.goto(f"{portal.url}/clusters/")
    follow(page, "Add a cluster")
    page.get_by_label("Login node").fill(f"{login}@127.0.0.1:{slurm.port}")
    page.get_by_label("Name in Muster").fill("falcon")
    page.get_by_label("Your lab").fill("vision")
    assert_accessible(page)
    logins = slurm.ssh_logins()
    press(page, "Add the cluster")

    listed = subprocess.check_output(
        ["ssh-keygen", "-lf", slurm.folder / "host_key.pub"], text=True
    )
    expect(page.locator(".fingerprint")).to_have_text(listed.split()[1])
    assert slurm.ssh_logins() == logins
    assert_accessible(page)
    press(page, "It matches: trust this key")

    page.get_by_text("A command that adds it").click()
    command = page.locator("details[open] pre").inner_text()
    assert_accessible(page)
    slurm.write_program("bin/pasted", f"exec tcsh -f <<'END'\n{command}\nEND")
    assert slurm.run("pasted", login).returncode == 0
    press(page, "Test the connection")
    expect(step(page, "Scheduler")).to_contain_text("Slurm: ")
    expect(step(page, "Trial job")).to_contain_text("It ran on two nodes")
    expect(page.get_by_text("falcon is ready.")).to_be_visible()
    expect(page.locator("#condition")).to_have_text("Connected")
    assert_accessible(page)

    follow(page, "Add an environment with TensorFlow")
    follow(page, "Add an environment")
    page.get_by_label("Name").fill("plain")
    page.get_by_label("Python", exact=True).fill("/usr/bin/python3")
    assert_accessible(page)
    press(page, "Save")
    expect(step(page, "Check")).to_contain_text("plain has Python 3.")
    expect(page.locator("#check h2")).to_contain_text("Python 3.")
    assert_accessible(page)

    follow(page, "Nodes")
    expect(page.locator(".tiles li")).to_have_count(len(slurm.nodes))
    assert_accessible(page)
    follow(page, "Settings")
    page.get_by_label("Scheduler", exact=True).select_option("sge")
    expect(page.get_by_label("Parallel environment")).to_be_visible()
    assert_accessible(page)
    assert "Traceback" not in portal.output


def test_every_page_of_a_big_cluster_is_accessible_on_a_phone(site, cast, new_page):
    page = new_page(**PHONE)
    nodes = [
        Node(
            name=f"{kind}-{n:02}",
            up=n % 11 > 0,
            cpus=64,
            cpus_used=n * 16 % 80,
            gpus=gpus,
            gpus_used=min(n % 7, gpus),
            gpu_types=[kind] if gpus else [],
            queues=["gpu" if gpus else "cpu"],
        )
        for kind, count, gpus in [("a100", 14, 4), ("h100", 6, 8), ("cpu", 900, 0)]
        for n in range(1, count + 1)
    ]
    queues = [Queue(name="cpu", default=True, max_minutes=2880), Queue(name="gpu")]
    Cluster.objects.update(
        inventory_data=Inventory(nodes=nodes, queues=queues).model_dump(),
        inventory_at=timezone.now() - timedelta(hours=2),
        host_keys=[KEY],
        offered_host_key=f"{KEY[:-4]}AAAA",
    )
    Cluster.objects.create(name="kestrel", host="login.kestrel.invalid")
    cast.falcon.accounts.create(
        user=cast.root, login="asmith", condition="unknown_host_key", connected_at=timezone.now()
    )
    tabs = ["", "connection", "account", "environments", "environments/builds/new", "settings"]
    for path in ["", *(f"falcon/{tab}" for tab in (*tabs, "activity"))]:
        site.visit(page, cast, cast.root, f"/clusters/{path}")
        assert_accessible(page)


def test_a_job_catches_up_after_a_second_factor_is_given_again(new_portal, centre, new_page):
    page = new_page(**PHONE)
    portal = new_portal(centre, redis=True, allow_prompts=True)
    job = portal.bob.wait_for_log(portal.bob.submit(WAITS), "waiting")
    centre.demand(KEY_AND_CODE)
    centre.cut_connections()
    portal.bob.wait_until(job, lambda now: "Sign-in needed" in now.summary)
    portal.bob.release(job)

    portal.sign_in(page, "bob")
    page.goto(f"{portal.url}/clusters/falcon/connection")
    expect(page.locator("#condition")).to_have_text("Sign-in needed")
    assert portal.bob.job(job).state == "running"
    assert_accessible(page)
    press(page, "Connect")
    page.get_by_label("Password:").fill(CODE)
    assert_accessible(page)
    page.keyboard.press("Enter")
    expect(page.locator("#condition")).to_have_text("Connected")
    assert portal.bob.wait_until_done(job).state == "succeeded"
    assert portal.bob.log(job) == "waiting\nreleased\n"
    assert CODE not in portal.output
    assert "Traceback" not in portal.output
