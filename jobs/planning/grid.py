"""A sweep's lists of argument values, and the runs that they multiply out to."""

import re
from collections.abc import Mapping, Sequence
from itertools import product
from math import prod

from jobs.errors import invalid
from jobs.planning.values import format_arguments, split_arguments

MOST_OPTIONS = 50
MOST_RUNS = 100
FLAG = re.compile(r"--?[A-Za-z][\w.-]{0,60}", re.ASCII)

Grid = Mapping[str, Sequence[str]]


def parse_grid(text: str) -> dict[str, list[str]]:
    """Read lines such as `--lr 0.1 0.01`, `--lr=0.1,0.01` or `lr: [0.1, 0.01]`."""
    grid: dict[str, list[str]] = {}
    for line in filter(str.strip, text.splitlines()):
        name, *rest = re.split(r"\s*[=:]\s*|\s+", line.strip(), maxsplit=1)
        name = "".join(split_arguments(name))
        flag = name if name.startswith("-") else f"--{name}"
        if flag in grid:
            raise ValueError(f"{flag} is listed twice. Put all its values on one line.")
        grid[flag] = _values("".join(rest))
    return grid


def format_grid(grid: Grid) -> str:
    return "\n".join(format_arguments([flag, *values]) for flag, values in grid.items())


def points(grid: Grid) -> list[dict[str, str]]:
    """Every combination of values. Raises Invalid."""
    if len(grid) > MOST_OPTIONS:
        raise invalid("grid", f"A sweep can list {MOST_OPTIONS} options.")
    for flag, values in grid.items():
        if not FLAG.fullmatch(flag):
            raise invalid("grid", "Start each line with an option's name, such as --lr.")
        if not values:
            raise invalid("grid", f"List the values to try after {flag}.")
    if not grid:
        raise invalid("grid", "List an option and its values, such as --lr 0.1 0.01.")
    if (runs := prod(map(len, grid.values()))) > MOST_RUNS:
        raise invalid("grid", f"That makes {runs:,} runs, and a sweep can have {MOST_RUNS}.")
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def arguments_at(point: Mapping[str, str], arguments: Sequence[str]) -> list[str]:
    """Put each value in place of the one that `arguments` gives its option, or else add it."""
    result = list(arguments)
    for flag, value in point.items():
        result = _with_option(result, flag, value)
    return result


def label_of(point: Mapping[str, str]) -> str:
    return " ".join(f"{flag.lstrip('-')}={value}" for flag, value in point.items())


def _values(text: str) -> list[str]:
    text = re.sub(r"^\[([^][]*)\]$", r"\1", text.strip())
    words = split_arguments(text)
    # Commas separate values, except in a list such as `64,64 128,128` where spaces already do.
    if words == [text]:
        return [value for value in text.split(",") if value]
    return [word.removesuffix(",") for word in words if word != ","]


def _with_option(arguments: list[str], flag: str, value: str) -> list[str]:
    end = arguments.index("--") if "--" in arguments else len(arguments)
    # argparse takes a separate -1e-3 for an option.
    option = [f"{flag}={value}"] if value.startswith("-") else [flag, value]
    # The last mention is the one that a parser keeps.
    for place in reversed(range(end)):
        if arguments[place].startswith(f"{flag}="):
            return [*arguments[:place], f"{flag}={value}", *arguments[place + 1 :]]
        if arguments[place] == flag:
            has_value = place + 1 < end and not FLAG.match(arguments[place + 1])
            return [*arguments[:place], *option, *arguments[place + 1 + has_value :]]
    return [*arguments[:end], *option, *arguments[end:]]
