"""`muster cp` of 2 GB each way, beside `ssh cat`, while a job's log is watched."""

import filecmp
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.rig import processes
from benchmarks.rig.by_hand import ByHand
from benchmarks.rig.rows import Row, Spread, interleaved, p95
from benchmarks.rig.site import Site, slurm_site
from benchmarks.rig.viewers import Client, watching
from tests.harness.machine import wait_for
from tests.harness.portal import MUSTER

MEGABYTES, PAIRS = 2048, 5
SMALL_FILES = 5000
FLAT_MB = 50


class Run(NamedTuple):
    began: float
    ended: float


def measure() -> Iterator[Row]:
    with slurm_site() as site, tempfile.TemporaryDirectory() as folder:
        ways = Ways(site, Path(folder))
        viewer = Client(site.alice, site.alice.submit("ticks.py", memory_mb=1024).id)
        with watching([viewer]):
            wait_for(lambda: viewer.saying("step"))
            ways.warm_up()
            before = _peak(site)
            up = interleaved(ways.cp_up, ways.cat_up, PAIRS)
            down = interleaved(ways.cp_down, ways.cat_down, PAIRS)
            wait_for(lambda: viewer.saying("step")[-1].written > down[0][-1].ended)
        for name, (ours, theirs) in {"Uploading": up, "Downloading": down}.items():
            ratio = _speed(ours).over(_speed(theirs))
            yield Row(
                f"{name} 2 GB", _speed(ours), _speed(theirs), ratio, "≥ 0.8×", ratio.median >= 0.8
            )
            delay, beside = _delay(viewer, ours), _delay(viewer, theirs)
            meanwhile = f"A line to the client while {name.lower()}, p95"
            yield Row(
                meanwhile, f"{delay:.0f} ms", f"{beside:.0f} ms", "", "≤ 200 ms", delay <= 200
            )
        after = _peak(site)
        yield Row(
            "Peak memory of web and worker, copying it",
            f"{after:.0f} MB",
            f"{before:.0f} MB",
            f"{after - before:.0f} MB more",
            "flat",
            after - before < FLAT_MB,
        )
        yield ways.small_files()


class Ways:
    """Each copy is compared with the original, and removed, outside its time."""

    def __init__(self, site: Site, folder: Path) -> None:
        self._site, self._folder, self._hand = site, folder, ByHand(site.cluster)
        self._home: Path = site.cluster.home()
        self._original = self._home / "original"
        with self._original.open("wb") as file:
            file.writelines(os.urandom(1024**2) for _ in range(MEGABYTES))
            os.fsync(file.fileno())
        self._original.chmod(0o644)

    def warm_up(self) -> None:
        (small := self._folder / "small").write_text("small")
        self.cp(small, "falcon:")
        self.cp("falcon:small", self._folder / "small again")

    def cp_up(self) -> Run:
        return self._timed(lambda: self.cp(self._original, "falcon:copy"), self._home)

    def cat_up(self) -> Run:
        with self._original.open("rb") as file:
            return self._timed(lambda: self._hand.run("cat >copy", stdin=file), self._home)

    def cp_down(self) -> Run:
        return self._timed(lambda: self.cp("falcon:original", self._folder / "copy"), self._folder)

    def cat_down(self) -> Run:
        with (self._folder / "copy").open("wb") as file:
            return self._timed(lambda: self._hand.run("cat original", stdout=file), self._folder)

    def small_files(self) -> Row:
        (images := self._folder / "images").mkdir()
        for number in range(SMALL_FILES):
            (images / f"{number}.png").write_bytes(os.urandom(4096))
        began = time.monotonic()
        self.cp(images, "falcon:")
        seconds = time.monotonic() - began
        names = os.listdir(images)
        same = len(filecmp.cmpfiles(images, self._home / "images", names, shallow=False)[0])
        name = f"Uploading {SMALL_FILES:,} files of 4 kB"
        return Row(name, f"{seconds:.0f} s", "", f"{same:,} whole", "all", same == SMALL_FILES)

    def cp(self, *arguments: object) -> None:
        env = self._site.portal.env | {"MUSTER_TOKEN": self._site.alice.api.token}
        command = [*MUSTER, "cp", *map(str, arguments)]
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        assert not done.returncode, done.stderr

    def _timed(self, copy: Callable[[], None], into: Path) -> Run:
        began = time.time()
        copy()
        run = Run(began, time.time())
        subprocess.run(["cmp", self._original, into / "copy"], check=True)
        (into / "copy").unlink()
        return run


def _speed(runs: list[Run]) -> Spread:
    return Spread((MEGABYTES / (run.ended - run.began) for run in runs), " MB/s", 0)


def _delay(viewer: Client, runs: list[Run]) -> float:
    lines = viewer.saying("step")
    during = (line for line in lines if any(r.began <= line.written < r.ended for r in runs))
    return 1000 * p95([line.delay for line in during])


def _peak(site: Site) -> float:
    parts = processes.parts_of(site)
    return sum(processes.peak_megabytes(parts[name]) for name in ("web", "worker"))
