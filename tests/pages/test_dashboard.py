from pytest_django.asserts import assertContains, assertNotContains

from jobs.models import Cluster, Condition, Job, Limit, State, User
from jobs.scripts.library import install_examples


def test_a_newcomer_is_led_step_by_step_to_a_first_job(cast):
    erin = User.objects.create(username="erin")
    browser = cast.browser(erin)
    assertContains(browser.get("/"), "Set a password")
    assertContains(browser.get("/"), "Join a lab")
    cast.vision.members.add(erin)
    assertContains(browser.get("/"), "Connect your cluster account")
    cast.falcon.accounts.create(user=erin, login="erin")
    assertContains(browser.get("/"), "Run your first job")
    erin.accounts.update(condition=Condition.SIGN_IN_NEEDED)
    assertContains(browser.get("/"), "Connect your cluster account")


def test_the_first_admin_is_led_to_add_a_cluster_and_then_a_lab(cast):
    root = cast.browser(cast.root)
    assertContains(root.get("/"), "Set up a lab")
    Cluster.objects.update(scheduler_key="")
    assertContains(root.get("/"), "Add a cluster")


def test_the_example_is_two_clicks_away(cast):
    install_examples()
    bob = cast.browser(cast.bob)
    form = bob.get(f"/jobs/new?script={bob.get('/').context['example'].pk}").context["form"]
    bob.post("/jobs/new", form.data)
    tasks = [task.name for task in Job.objects.get().plan.tasks]
    assert tasks == ["chief-0", "worker-0", "worker-1", "ps-0"]


def test_it_shows_my_jobs_my_quota_and_free_gpus(cast):
    Limit.objects.create(lab=cast.vision, scope=Limit.Scope.LAB, max_gpus=8, gpu_hours=1000)
    Cluster.objects.update(inventory_data={"nodes": [{"name": "n", "gpus": 4, "gpus_used": 1}]})
    progress = {"reached": "epoch 3 of 10", "headline": {"name": "loss", "value": 0.25}}
    Job.objects.filter(pk=cast.job().pk).update(progress=progress)
    cast.job(state=State.TIMED_OUT)
    cast.job(cast.carol, name="not mine")
    page = cast.browser(cast.bob).get("/now")
    for text in ("Epoch 3 of 10", "0.25", "time limit of 1h", "1,000", "3</strong> of 4 free"):
        assertContains(page, text)
    assertNotContains(page, "not mine")
