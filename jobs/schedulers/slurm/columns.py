"""The tables that squeue, sacct and sinfo print, and the ways that they spell GPUs."""

import re
import shlex
from collections.abc import Iterator

Row = dict[str, str]
GPU_ITEM = re.compile(r"(?:^|,)(?:gres[:/])?gpu(?::([^,:=]+?))??(?:[:=]([0-9]{1,6}))?(?=,|$)")


def format_of(columns: str) -> str:
    """The value of --Format that prints these columns whole, separated by bars."""
    return shlex.quote(":|,".join(columns.split()) + ":")


def rows(text: str, columns: str) -> Iterator[Row]:
    """Only the last column may hold the separator, so that is where a job's name goes."""
    names = columns.split()
    for line in text.split("\n"):
        values = [value.strip() for value in line.split("|", len(names) - 1)]
        if len(values) == len(names):
            yield dict(zip(names, values, strict=True))


def gpus_in(resources: str) -> int:
    items = _gpu_items(resources)
    # Accounting lists the same GPUs twice: gres/gpu=4,gres/gpu:a100=4.
    totals = [number for kind, number in items if not kind] if "=" in resources else []
    return sum(totals or (number for _, number in items))


def gpu_types_in(resources: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(kind for kind, _ in _gpu_items(resources) if kind))


def _gpu_items(resources: str) -> list[tuple[str, int]]:
    plain = re.sub(r"\([^()]*\)", "", resources[:2000])
    return [(kind, int(number or 1)) for kind, number in GPU_ITEM.findall(plain)]
