"""What processes cost."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from benchmarks.rig.site import Site
from tests.harness.machine import wait_for

MEGABYTE = 1024**2


def parts_of(site: Site) -> dict[str, psutil.Process]:
    """The portal's own processes, and its Redis and PostgreSQL."""
    services = {"redis": site.portal.redis, "postgres": site.postgres}
    started = site.portal.processes | {
        name: each.process for name, each in services.items() if each
    }
    return {name: psutil.Process(process.pid) for name, process in started.items()}


def on_the_cluster(cluster: Any, *endings: str) -> list[psutil.Process]:
    """Its processes in whose command some word ends with one of these."""
    found = []
    for process in psutil.Process(int(cluster.sandbox.pid)).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if any(word.endswith(endings) for word in process.cmdline()):
                found.append(process)
    return found


def with_children(processes: Iterable[psutil.Process]) -> list[psutil.Process]:
    return [each for process in processes for each in (process, *process.children(recursive=True))]


def cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    """With that of their children that have ended."""
    total = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def megabytes(processes: Iterable[psutil.Process]) -> float:
    """Their proportional set sizes, in which a page that several share counts once."""
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total / MEGABYTE


def peak_megabytes(process: psutil.Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def wait_until_idle(site: Site) -> None:
    """Until the portal uses under a tenth of a core, so that what went before slows nothing."""

    def is_idle() -> bool:
        before = cpu_seconds(everything := with_children(parts_of(site).values()))
        time.sleep(1)
        return cpu_seconds(everything) - before < 0.1

    wait_for(is_idle, what="the portal to be idle")
