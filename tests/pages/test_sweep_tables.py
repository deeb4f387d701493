"""A sweep's means over its seeds: on its page, as CSV and as LaTeX."""

import csv

import pytest
from playwright.sync_api import expect

from jobs.models import Job, Sweep
from tests.harness.browser import assert_accessible
from tests.pages.job.test_metrics import trained


def sweep_of(cast, grid, curves, states=()):
    jobs = [
        trained(cast, "".join(f"epoch {n} val_acc: {v} loss: {n + 1}.5\n" for n, v in enumerate(c)))
        for c in curves
    ]
    sweep = Sweep.objects.create(
        name="rates", owner=cast.bob, lab=cast.vision, grid=list(grid.items()), at_once=9
    )
    for job, state in zip(jobs, states or ["succeeded"] * len(jobs), strict=True):
        Job.objects.filter(pk=job.pk).update(sweep=sweep, state=state)
    return sweep


def download(cast, sweep, kind="csv", **query):
    return cast.api(cast.carol).get(f"/api/v1/sweeps/{sweep.pk}/table.{kind}", query)


def rows(response):
    return list(csv.reader(response.content.decode("utf-8-sig").splitlines()))


@pytest.fixture
def rates(cast):
    """The first rate has the luckiest seed, and the second the best mean."""
    curves = [[0, 9, 1], [0, 1], [0, 2], [0, 4], [0, 5], [0, 6]]
    return sweep_of(cast, {"--lr": ["0.1", "0.01"], "+train.seed=": ["1", "2", "3"]}, curves)


def test_the_table_has_the_mean_and_sample_deviation_of_each_runs_best_value(cast, rates):
    assert download(cast, rates, metric="val_acc", over="train.seed").text.splitlines() == [
        "lr,runs,mean,std",
        f"0.1,3,4,{19**0.5}",
        "0.01,3,5,1",
    ]
    assert rows(download(cast, rates, metric="val_acc", value="last"))[1][2] == str(4 / 3)
    assert rows(download(cast, rates, metric=["val_acc", "loss"], over="lr"))[:3] == [
        ["train.seed", "metric", "runs", "mean", "std"],
        ["1", "val_acc", "2", "6.5", str(12.5**0.5)],
        ["1", "loss", "2", "1.5", "0"],
    ]
    for field in ("metric", "over"):
        [error] = download(cast, rates, **{field: "nope"}).json()["errors"]
        assert (error["field"], "Choose" in error["message"]) == (field, True)


def test_the_page_names_the_best_group_and_not_the_luckiest_seed(cast, rates):
    def best(**query):
        page = cast.browser(cast.bob).get(rates.get_absolute_url(), query).text
        return " ".join(page.partition('id="best"')[2].partition("<section")[0].split())

    assert "lr=0.01" in best()
    assert "5.0 ± 1.0" in best(over="nope", metric="nope", page="9")
    assert "within one standard deviation" in best()
    assert "train.seed=1" in best(over="lr")
    assert "--lr 0.1 +train.seed=1" in best(over="none")


def test_only_finished_runs_count_and_a_lone_survivor_is_not_the_best(cast):
    curves = [[9], [9], [9], [9, "nan"], [], [1], [3], [9], [], []]
    states = ["succeeded", "failed", "running", *["succeeded"] * 3, "timed_out", *["cancelled"] * 3]
    sweep = sweep_of(cast, {"--lr": ["1", "2"], "--seed": list("12345")}, curves, states)
    assert rows(download(cast, sweep))[1:] == [["1", "1", "9", ""], ["2", "2", "2", str(2**0.5)]]
    page = cast.browser(cast.bob).get(sweep.get_absolute_url())
    assert page.context["report"].best_group.label == "lr=2"
    assert "Left out: 1 failed, 1 unfinished, 1 ended as NaN, 1 did not report it" in page.text
    assert "3 cancelled; counted: 1 timed out" in download(cast, sweep, "tex").text


def test_what_people_typed_stays_text_and_numbers_stay_numbers(cast):
    typed = ["=1+1", "-1e-3", "-a", "é 5%_&#{}\\x\n[*]"]
    sweep = sweep_of(cast, {"--std": typed, "--seed": ["1"]}, [[-0.5]] * 4)
    content = download(cast, sweep, over="seed").content.decode("utf-8-sig")
    assert content.splitlines()[:4] == [
        "option std,runs,mean,std",
        "'=1+1,1,-0.5,",
        "-1e-3,1,-0.5,",
        "'-a,1,-0.5,",
    ]
    latex = download(cast, sweep, "tex", over="seed").text
    assert r"é 5\%\_\&\#\{\}\textbackslash{}x {[}{*}{]} & 1 & $\mathbf{-0.5}$ \\" in latex
    assert r"val\_acc (best) $\uparrow$" in latex


def test_a_band_is_of_the_runs_that_reached_each_step(cast):
    curves = [[1, 2, 7], [3, 4], [9, 9, 9]]
    sweep = sweep_of(cast, {"seed=": list("123")}, curves, ["succeeded", "running", "failed"])
    answer = cast.browser(cast.bob).get(f"{sweep.get_absolute_url()}charts?metric=val_acc").json()
    [[band]] = [chart["lines"] for chart in answer["charts"]]
    assert (band["values"], band["runs"]) == ([2, 3, 7], [2, 2, 1])
    assert band["deviations"] == [pytest.approx(2**0.5), pytest.approx(2**0.5), None]


def test_runs_that_agree_have_no_band(cast):
    sweep = sweep_of(cast, {"seed=": list("123456")}, [[0.5, 0.9]] * 6)
    answer = cast.browser(cast.bob).get(f"{sweep.get_absolute_url()}charts?metric=val_acc").json()
    [[band]] = [chart["lines"] for chart in answer["charts"]]
    assert (band["values"], band["deviations"]) == ([0.5, 0.9], [0, 0])


@pytest.mark.slow
def test_the_page_draws_bands_regroups_and_downloads_on_a_phone(site, cast, rates, new_page):
    page = new_page(viewport={"width": 390, "height": 800})
    site.visit(page, cast, cast.bob, rates.get_absolute_url())
    legend = page.locator(".chart").first.locator(".chart-legend strong")
    expect(legend).to_have_text(["1 (n = 1)", "5 ± 1 (n = 3)"])
    assert_accessible(page)
    page.get_by_role("navigation", name="Average over").get_by_role("link", name="lr").click()
    expect(page.locator("#groups tbody tr")).to_have_count(3)
    with page.expect_download() as started:
        page.get_by_role("link", name="CSV").click()
    assert started.value.path().read_text().startswith("train.seed,metric,runs,mean,std")
