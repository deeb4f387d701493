"""A sweep's table of means as CSV and as LaTeX. What people typed stays text in both."""

import codecs
import re
from collections.abc import Iterator

from jobs.metrics.export import Exact
from jobs.metrics.groups import Cell, Metric, Table
from jobs.quotas.export import as_csv

NUMBER = re.compile(r"-?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
ESCAPES = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    # At the start of a row, these would be read as part of the line break before it.
    **{sign: f"{{{sign}}}" for sign in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
}
MAX_PLACES = 8
ARROWS = {"lower": r" $\downarrow$", "higher": r" $\uparrow$", None: ""}


class Verbatim:
    """A typed number, whose minus sign must not be guarded as the start of a formula is."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text


def csv_of(table: Table) -> bytes:
    """With several metrics, each has a row of its own, and a column names it."""
    named = ["metric"] if len(table.metrics) > 1 else []
    rows = (
        [
            *(Verbatim(text) if NUMBER.fullmatch(text) else text for text in group.values.values()),
            *([metric.name] if named else []),
            cell.runs,
            *("" if number is None else Exact(number) for number in (cell.mean, cell.std)),
        ]
        for group in table.groups
        for metric, cell in zip(table.metrics, group.cells, strict=True)
    )
    content = as_csv([*_headings(table), *named, "runs", "mean", "std"], rows)
    # Excel needs the byte-order mark only for other alphabets, and many programs trip over it.
    plain = content.removeprefix(codecs.BOM_UTF8)
    return plain if plain.isascii() else content


def latex_of(table: Table) -> str:
    """A `tabular` that needs no package."""
    shares_n = all(len({cell.runs for cell in group.cells}) == 1 for group in table.groups)
    heads = [*map(escaped, table.headings), *(["$n$"] if shares_n else [])]
    heads += map(_metric_heading, table.metrics)
    rows = [
        [
            *map(escaped, group.values.values()),
            *([str(group.cells[0].runs)] if shares_n else []),
            *(_latex_cell(cell, with_n=not shares_n) for cell in group.cells),
        ]
        for group in table.groups
    ]
    columns = "l" * len(table.keys) + "r" * (len(heads) - len(table.keys))
    lines = [
        *(f"% {_one_line(comment)}" for comment in _comments(table)),
        rf"\begin{{tabular}}{{{columns}}}",
        *(r"\hline", _latex_row(heads), r"\hline", *map(_latex_row, rows), r"\hline"),
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def rounded(cell: Cell) -> list[str]:
    """The mean and any deviation, with the column's decimal places unless those would hide them."""
    numbers = [number for number in (cell.mean, cell.std) if number is not None]
    if (places := cell.usual_places) is not None and cell.mean is not None:
        places = max(places, (cell.places or 0) - 1, 0)
        is_hidden = not cell.std and 0 < abs(cell.mean) < 10 ** (1 - places)
        if places <= MAX_PLACES and max(map(abs, numbers)) < 1e9 and not is_hidden:
            return [f"{number:z.{places}f}" for number in numbers]
    return [f"{number:z.{digits}g}" for number, digits in zip(numbers, (4, 2), strict=False)]


def escaped(text: str) -> str:
    signs = "".join(ESCAPES.get(sign, sign) for sign in _one_line(text))
    return re.sub(r"([-,])(?=\1)", r"\1{}", signs)


def _headings(table: Table) -> list[str]:
    """An option such as --std would otherwise share its column's name with the figures."""
    taken = ("metric", "runs", "mean", "std")
    return [f"option {name}" if name in taken else name for name in table.headings]


def _comments(table: Table) -> Iterator[str]:
    over = f" over {table.over_name}" if table.over else ""
    yield f"Mean and sample standard deviation{over}, of n runs. The best mean is bold."
    for group in table.groups:
        for metric, cell in zip(table.metrics, group.cells, strict=True):
            if cell.caveats:
                yield f"{group.label}, {metric.name}: {cell.caveats}"


def _metric_heading(metric: Metric) -> str:
    return f"{escaped(metric.name)} ({metric.which}){ARROWS[metric.better]}"


def _latex_cell(cell: Cell, with_n: bool) -> str:
    if not (numbers := rounded(cell)):
        return "--"
    powers = (re.sub(r"e\+?(-?)0*([0-9]+)", r"\\times 10^{\1\2}", each) for each in numbers)
    text = r" \pm ".join(powers).replace("inf", r"\infty")
    text = rf"$\mathbf{{{text}}}$" if cell.is_best else f"${text}$"
    return f"{text} ($n={cell.runs}$)" if with_n else text


def _latex_row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _one_line(text: str) -> str:
    return "".join(sign if sign.isprintable() else " " for sign in text)
