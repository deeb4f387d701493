"""Opening a 2 GB log, beside a 2 kB one."""

from collections.abc import Iterator
from typing import Any

from benchmarks.rig import processes
from benchmarks.rig.loading import compare
from benchmarks.rig.rows import Row
from benchmarks.rig.site import Site, slurm_site

SMALL, BIG = 2 * 1024, 2 * 1024**3
FLAT_MB = 50


def measure() -> Iterator[Row]:
    # With the usual cap, the portal would keep only 256 MB of it.
    with slurm_site(MUSTER_LOG_CAP_MB="4096") as site:
        small = _job(site, SMALL)
        compare(*[(site.alice, f"/jobs/{small.id}/")] * 2)
        before = _peak(site)
        big = _job(site, BIG)
        for place, at in {"end": "", "middle": "?at=worker-0:{}"}.items():
            ours, theirs = compare(
                (site.alice, f"/jobs/{big.id}/{at.format(BIG // 2)}"),
                (site.alice, f"/jobs/{small.id}/{at.format(SMALL // 2)}"),
            )
            ratio = ours.turns.over(theirs.turns)
            name = f"Opening a 2 GB log at its {place}"
            yield Row(name, ours.turns, theirs.turns, ratio, "≤ 1.5×", ratio.median <= 1.5)
        after = _peak(site)
    yield Row(
        "Peak memory of web and worker, copying and opening it",
        f"{after:.0f} MB",
        f"{before:.0f} MB",
        f"{after - before:.0f} MB more",
        "flat",
        after - before < FLAT_MB,
    )


def _job(site: Site, size: int) -> Any:
    job = site.alice.submit("long_log.py", args=[str(size)])
    site.alice.api.wait_until(job, "succeeded", seconds=600)
    last = site.alice.api.get(f"/jobs/{job.id}/logs/worker-0", headers={"Range": "bytes=-1"})
    assert last.headers["Content-Range"].endswith(f"/{size}"), last.headers
    processes.wait_until_idle(site)
    return job


def _peak(site: Site) -> float:
    parts = processes.parts_of(site)
    return sum(processes.peak_megabytes(parts[name]) for name in ("web", "worker"))
