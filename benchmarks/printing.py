"""A script that prints 100,000 lines while someone watches."""

from collections.abc import Iterator

from benchmarks.rig.by_hand import ByHand
from benchmarks.rig.processes import wait_until_idle
from benchmarks.rig.rows import Row, Spread, interleaved
from benchmarks.rig.site import Site, slurm_site
from benchmarks.rig.viewers import Client, watching
from tests.harness.machine import wait_for

PAIRS, LINES = 5, 100_000


def measure() -> Iterator[Row]:
    with slurm_site() as site:
        hand = ByHand(site.cluster)
        rates = interleaved(lambda: _in_muster(site), lambda: _to_a_file(hand), PAIRS)
    ours, theirs = (Spread(side, digits=0) for side in rates)
    ratio = ours.over(theirs)
    yield Row("Lines printed a second", ours, theirs, ratio, "≥ 0.8×", ratio.median >= 0.8)


def _in_muster(site: Site) -> float:
    job = site.alice.submit("flood.py")
    with watching([viewer := Client(site.alice, job.id)]):
        wait_for(lambda: viewer.ended_at)
    assert len(viewer.saying("step")) == LINES
    wait_until_idle(site)  # its metrics are still being read
    return float(viewer.saying("rate")[0].text.split()[1])


def _to_a_file(hand: ByHand) -> float:
    # Nobody watches this one: only its last line is shown.
    with hand.sbatch("--wrap 'bash -l python.sbatch flood.py >flood; tail -n 1 flood'") as terminal:
        (line,) = wait_for(lambda: terminal.saying("rate"))
    return float(line.text.split()[1])
