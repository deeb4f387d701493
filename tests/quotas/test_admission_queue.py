import pytest

from jobs import lifecycle, quotas, submission
from jobs.errors import Invalid
from jobs.labs import pauses
from jobs.models import Cluster, Job, Sweep

GOES, WAITS = "submitting", "waiting"


def test_of_ten_jobs_four_go_and_six_wait_with_the_limit_and_their_place(life):
    life.limit(max_gpus=8)
    jobs = [life.submit(gpus=2) for _ in range(10)]
    assert life.states(*jobs) == [GOES] * 4 + [WAITS] * 6
    assert jobs[5].summary == (
        "Waiting under the lab's limit of 8 GPUs at once: it needs 2, with 0 free. Place 2 in line."
    )
    life.stop(life.start(jobs[0]))
    assert life.states(jobs[4], jobs[5]) == [GOES, WAITS]
    assert life.fresh(jobs[5]).summary.endswith("Place 1 in line.")


@pytest.mark.parametrize(
    ("limit", "field", "numbers"),
    [
        ({"max_gpus": 3}, "gpus_per_node", "needs 4 GPUs, over the lab's limit of 3 GPUs at once"),
        ({"max_gpus": 0, "each_member": True}, "gpus_per_node", "over your limit of 0 GPUs"),
        ({"max_gpus": 2, "cluster": "falcon"}, "gpus_per_node", "2 GPUs at once on falcon"),
        ({"gpu_hours": 39.5}, "walltime_minutes", "40 GPU-hours (4 GPUs × 10h), over the lab's"),
        ({"max_walltime_minutes": 90, "member": "bob"}, "walltime_minutes", "10h, over your limit"),
    ],
)
def test_a_job_that_can_never_fit_is_refused_with_the_numbers(life, limit, field, numbers):
    life.limit(**limit)
    with pytest.raises(Invalid) as refusal:
        life.submit(gpus=4, minutes=600)
    [problem] = refusal.value.problems
    assert (problem.field, numbers in problem.message) == (field, True), problem.message
    assert not Job.objects.exists()


def test_an_exception_overrides_only_the_amounts_that_it_gives(life, cast):
    life.limit(each_member=True, max_gpus=2, gpu_hours=10)
    life.limit(member="carol", max_gpus=6)
    carol, bob = (quotas.allowance(user, cast.vision) for user in (cast.carol, cast.bob))
    assert (carol.max_gpus, carol.gpu_hours, bob.max_gpus) == (6, 10, 2)


def test_a_limit_on_one_cluster_leaves_the_others_alone(life, cast):
    heron = Cluster.objects.create(name="heron", scheduler_key="slurm", host="127.0.0.1", port=1)
    heron.accounts.create(user=cast.bob, login="bob")
    cast.vision.clusters.add(heron)
    life.limit(cluster="falcon", max_gpus=2)
    jobs = [life.submit(gpus=2), life.submit(gpus=2), life.submit(gpus=4, cluster="heron")]
    assert life.states(*jobs) == [GOES, WAITS, GOES]


def test_the_member_with_the_least_recent_use_goes_first(life, cast):
    life.spend(cast.bob, hours=5)
    life.spend(cast.carol, hours=1)
    life.limit(max_gpus=1)
    running = life.start(life.submit(cast.alice))
    heavy, light = life.submit(cast.bob), life.submit(cast.carol)
    life.stop(running)
    assert life.states(heavy, light) == [WAITS, GOES]


def test_use_is_forgotten_after_two_weeks(life, cast, clock):
    life.spend(cast.bob, hours=50)
    clock.advance(days=16)
    life.spend(cast.carol, hours=1)
    life.limit(max_gpus=1)
    life.submit(cast.alice)
    assert [life.submit(user).waiting_for[-16:] for user in (cast.carol, cast.bob)] == [
        "Place 1 in line."
    ] * 2


def test_members_with_equal_use_take_turns(life, cast):
    life.limit(max_gpus=4)
    pauses.set_pause(cast.vision, True, "Upgrade", cast.alice)
    jobs = [life.submit(user) for user in [cast.bob] * 4 + [cast.carol] * 4]
    pauses.set_pause(cast.vision, False, "", cast.alice)
    life.admit()
    assert life.states(*jobs) == [GOES, GOES, WAITS, WAITS] * 2


@pytest.mark.parametrize("owner", ["carol", "bob"])
def test_a_stream_of_small_jobs_cannot_starve_a_large_one_of_a_heavy_user(life, cast, owner):
    life.spend(cast.carol, gpus=4, hours=100)
    life.limit(max_gpus=4)
    small = [life.submit(minutes=1) for _ in range(4)]
    large = life.submit(getattr(cast, owner), gpus=4)
    for _ in range(7):
        small.append(life.submit(minutes=1))
        if life.states(large) == [WAITS]:
            life.end(life.start(small.pop(0)))
    assert life.states(large) == [GOES]


def test_small_jobs_cannot_keep_the_budget_from_a_large_one(life, cast):
    life.limit(gpu_hours=10)
    small = [life.submit(minutes=120)]
    large = life.submit(cast.carol, minutes=540)
    assert "until other jobs return what they reserved" in large.summary
    for _ in range(4):
        small.append(life.submit(minutes=120))
        life.end(life.start(small.pop(0)))
    assert life.states(large, *small) == [GOES, WAITS]


def test_a_job_held_by_its_owners_limit_does_not_block_others(life, cast):
    life.limit(max_gpus=4)
    life.limit(each_member=True, max_gpus=2)
    jobs = [life.submit(gpus=2), life.submit(gpus=2), life.submit(cast.carol, gpus=2)]
    assert life.states(*jobs) == [GOES, WAITS, GOES]
    assert "bob's limit of 2 GPUs at once" in jobs[1].summary


def test_waiting_under_ones_own_limit_earns_no_place_at_the_front(life, cast):
    life.limit(max_gpus=4)
    life.limit(member="bob", max_gpus=2)
    running, bobs = life.start(life.submit(gpus=2, minutes=600)), life.submit(gpus=2)
    for _ in range(4):
        life.spend(cast.carol)
    life.start(life.submit(cast.carol, gpus=2))
    alices = life.submit(cast.alice, gpus=2)
    life.end(running)
    assert life.states(alices, bobs) == ["submitting", "waiting"]


def test_a_job_without_gpus_never_waits_for_them(life):
    life.limit(max_gpus=1, gpu_hours=1)
    assert life.states(life.submit(), life.submit(), life.submit(gpus=0)) == [GOES, WAITS, GOES]


def test_a_job_waits_for_the_next_period_and_lets_smaller_ones_by(life, clock):
    life.limit(gpu_hours=10)
    life.spend(hours=8)
    large, small = life.submit(minutes=300), life.submit(minutes=60)
    assert life.states(large, small) == [WAITS, GOES]
    assert "it needs 5, with 2 left until 1 April" in large.summary
    clock.advance(days=30)
    life.admit()
    assert life.states(large) == [GOES]


def test_only_a_job_that_would_wait_counts_against_jobs_waiting(life, cast):
    life.limit(each_member=True, max_gpus=1, max_waiting=1)
    life.submit(), life.submit()
    with pytest.raises(Invalid, match="would make 2 under your limit of 1 job waiting"):
        life.submit()
    assert life.states(life.submit(gpus=0), life.submit(cast.carol)) == [GOES, GOES]


def test_a_sweep_runs_only_so_many_at_once(life, cast):
    sweep = Sweep.objects.create(name="rates", owner=cast.bob, lab=cast.vision, at_once=2)
    draft = submission.draft(cast.bob, cast.spec())
    jobs = [submission.create(draft, sweep=sweep) for _ in range(4)]
    assert life.states(*jobs) == [GOES, GOES, WAITS, WAITS]
    life.stop(life.start(jobs[0]))
    assert life.states(*jobs[2:]) == [GOES, WAITS]


def test_a_resumed_job_waits_for_its_last_attempt_to_leave(life, cast):
    job = life.start(life.submit())
    first = job.attempt
    assert lifecycle.states.move(job, "timed_out")
    assert "last attempt" in submission.resume(job, cast.bob).summary
    life.settle(first)
    assert life.states(job) == [GOES]


def test_outside_jobs_count_only_when_the_lab_chooses(life, cast):
    outside = [
        {"id": "7", "name": "by-hand", "phase": "running", "gpus": 3},
        {"id": "8", "name": "later", "phase": "queued", "gpus": 8},
    ]
    cast.carol.accounts.update(outside_jobs=outside)
    cast.dave.accounts.update(outside_jobs=outside)
    life.limit(max_gpus=5)
    assert life.quota().gpus_held == 0
    quotas.limits.set_rules(cast.vision, None, True, cast.alice)
    assert life.states(life.submit(gpus=2), life.submit()) == [GOES, WAITS]
    assert life.quota(cast.carol).gpus_held == 3


def test_an_unchanged_line_is_not_written_again(life, django_assert_max_num_queries):
    life.limit(max_gpus=1)
    for _ in range(5):
        life.submit()
    with django_assert_max_num_queries(10) as queries:
        life.admit()
    assert not [query for query in queries if query["sql"].startswith(("UPDATE", "INSERT"))]
