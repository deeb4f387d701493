import pytest

from jobs.models import Job, Limit, Sweep

GRID = {"--lr": ["0.1", "0.01", "0.001"], "-b": ["1", "2"]}


@pytest.fixture
def send(cast):
    def send(path="/api/v1/sweeps", key="", **changes):
        body = cast.spec(grid=GRID, at_once=2, gpus_per_node=2, args=["--lr", "9"]) | changes
        return cast.api(cast.bob).post(
            path, body, "application/json", headers={"Idempotency-Key": key}
        )

    return send


def test_the_total_cost_is_told_before_anything_exists(send):
    assert send("/api/v1/sweeps/preview").json()["gpu_hours"] == 12
    assert not Job.objects.exists()


def test_each_combination_is_a_job_and_only_some_start_at_once(send):
    runs = send().json()["runs"]
    assert [run["job"]["state"] for run in runs] == ["submitting"] * 2 + ["waiting"] * 4
    assert runs[3]["values"] == {"--lr": "0.01", "-b": "2"}
    assert runs[3]["job"]["spec"]["args"] == ["--lr", "0.01", "-b", "2"]
    assert runs[3]["job"]["name"] == "train.py lr=0.01 b=2"


def test_a_repeated_key_gives_the_same_sweep(send):
    assert [send(key="k").status_code for _ in range(2)] == [201, 200]
    assert Job.objects.count() == 6


def test_a_sweep_that_overfills_the_waiting_line_leaves_nothing(cast, send):
    Limit.objects.create(lab=cast.vision, scope=Limit.Scope.LAB, max_gpus=2, max_waiting=2)
    assert send().status_code == 422
    assert not Job.objects.exists()
    assert not Sweep.objects.exists()


@pytest.mark.parametrize("grid", [{}, {"lr": ["1"]}, {"--lr": ["\0"]}, {"--lr": ["1"] * 1001}])
def test_a_bad_grid_is_named(send, grid):
    assert [error["field"] for error in send(grid=grid).json()["errors"]] == ["grid"]


def test_cancel_all_is_for_the_owner_and_admins_and_starts_nothing_new(cast, send):
    address = f"/api/v1/sweeps/{send().json()['id']}/cancel"
    assert cast.api(cast.dave).post(address).status_code == 404
    assert cast.api(cast.carol).post(address).status_code == 403
    runs = cast.api(cast.alice).post(address).json()["runs"]
    assert {run["job"]["state"] for run in runs} == {"cancelled"}
    assert Job.objects.filter(events__state="submitting").count() == 2


def test_the_page_names_the_best_run_by_the_chosen_metric(cast, send):
    send()
    jobs, sweep = list(Job.objects.order_by("pk")), Sweep.objects.get()
    for job, loss, accuracy in zip(jobs, [0.5, 0.2, None], [0.9, 0.8, 0.1], strict=False):
        job.progress = {"metrics": {"val_loss": {"best": loss}, "accuracy": {"best": accuracy}}}
        job.save()
    carol = cast.browser(cast.carol)
    assert "> --lr 0.1 -b 2</a>" in " ".join(carol.get(sweep.get_absolute_url()).text.split())
    assert carol.get(sweep.get_absolute_url(), {"by": "accuracy"}).context["best"].job == jobs[0]


def test_a_sweep_can_be_run_again_from_the_form(cast, send):
    bob = cast.browser(cast.bob)
    typed = bob.get(f"/jobs/new?sweep={send().json()['id']}").context["form"].data
    assert bob.post("/jobs/new", typed).url == bob.post("/jobs/new", typed).url
    first, second = Sweep.objects.order_by("pk")
    assert (first.grid, first.at_once, first.name) == (second.grid, second.at_once, second.name)
