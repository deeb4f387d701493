"""Things in a script that work on a laptop, or once did, and fail on a cluster."""

import ast
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from jobs.frameworks import FRAMEWORKS, framework_of
from jobs.planning.modes import ROLE_VARIABLES, Mode
from jobs.static_analysis.code import Code, Use, string_in
from jobs.static_analysis.facts import Finding
from jobs.uploads.names import shown
from jobs.uploads.notebooks import CELL, NOT_RUN

HOST = re.compile(
    r"""(?:^|[\s,"'\[]|grpc://)
    ((?:\d{1,3}(?:\.\d{1,3}){3}|[A-Za-z][\w-]{0,62}(?:\.[\w-]{1,63}){0,8}):[1-9]\d{3,4})
    (?=$|[,"'\]])""",
    re.VERBOSE,
)
LAPTOP_PATH = re.compile(r"[A-Za-z]:[\\/]\w|/Users/\w|/content/|/kaggle/")
VARIABLES = {
    **{
        name: (
            "hosts",
            f"The script overwrites {name}, in which Muster gives each task its role and its "
            "peers' addresses. Remove this.",
        )
        for name in ROLE_VARIABLES
    },
    "CUDA_VISIBLE_DEVICES": (
        "gpus",
        "The script chooses its own GPUs with CUDA_VISIBLE_DEVICES, and may take another job's. "
        "Remove this: each task already sees only its own.",
    ),
}
LEVELS = {"syntax": "error", "python-2": "error", "unread": "note"}


def findings_in(program: Sequence[Code], mode: Mode) -> Iterator[Finding]:
    for code in program:
        for fault in code.faults:
            yield Finding(fault.kind, LEVELS[fault.kind], code.path, fault.line, fault.message)
    for framework in FRAMEWORKS:
        yield from framework.program_pitfalls(program, mode)
    yield from _relative_imports(program[0])
    for code in program:
        for framework in FRAMEWORKS:
            yield from framework.file_pitfalls(code)
        yield from _fixed_hosts(code, framework_of(mode).hints.role_source)
        for search in (_variables, _laptop, _notebook_lines):
            yield from search(code)


def _relative_imports(entry: Code) -> Iterator[Finding]:
    use = next((use for use in entry.imports if use.text.startswith(".")), None)
    if use and "ImportError" not in entry.text:
        message = "A relative import fails in the file that is run. Import the module by name."
        yield Finding.warning("import", use, message)


def _fixed_hosts(code: Code, role_source: str) -> Iterator[Finding]:
    for use in code.strings:
        if match := HOST.search(use.text):
            yield Finding.warning(
                "default-hosts" if _is_a_default(code, use) else "hosts",
                use,
                f"The host {shown(match[1])} is hard-coded, but a job's nodes and ports differ on "
                f"every run. Read them from {role_source}.",
            )
            return


def _is_a_default(code: Code, use: Use) -> bool:
    declarations = (call for name, call in code.calls if re.search("add_argument|DEFINE_", name))
    return any(call.lineno <= use.line <= (call.end_lineno or 0) for call in declarations)


def _variables(code: Code) -> Iterator[Finding]:
    for node in code.nodes:
        match node:
            case ast.Assign(targets=[ast.Subscript(value=target, slice=key)], value=value):
                hides_gpus = isinstance(value, ast.Constant) and value.value in ("", "-1")
                pitfall = VARIABLES.get(string_in(key))
                if pitfall and code.name_of(target) == "os.environ" and not hides_gpus:
                    yield Finding.warning(pitfall[0], code.at(node, ""), pitfall[1])


def _laptop(code: Code) -> Iterator[Finding]:
    if use := next((use for use in code.imports if use.text.startswith("google.colab")), None):
        message = f"{_cell_at(code, use.line)}google.colab exists only in Colab. Remove it."
        yield Finding.warning("colab", use, message)
    paths = (use for use in code.strings if LAPTOP_PATH.match(use.text))
    if use := next((use for use in paths if not _is_a_default(code, use)), None):
        yield Finding.warning(
            "path",
            use,
            f"{shown(use.text)} looks like a path on another computer. Use one relative to the "
            "project, or link a cluster folder in as data.",
        )
    use = next((use for use in code.names if use.text.startswith("get_ipython")), None)
    if use and not re.search("NameError|except:", code.text):
        yield Finding.warning(
            "notebook", use, "get_ipython() exists only in a notebook. Remove it."
        )


def _notebook_lines(code: Code) -> Iterator[Finding]:
    marks = re.finditer(f"{re.escape(NOT_RUN)}([!%].*)", code.text)
    for mark in islice(marks, 10):
        line = code.text.count("\n", 0, mark.start()) + 1
        shell = re.match(r"!|%%(bash|sh|script)\b|%(pip|conda)\b", mark[1])
        fix = "Packages belong in the environment."
        if " install" not in mark[1]:
            fix = "If it matters, do it in Python, or in the environment's set-up lines."
        yield Finding.warning(
            "notebook",
            Use(code.path, line, ""),
            f"{_cell_at(code, line)}The notebook's {'shell line' if shell else 'command'} "
            f"`{shown(mark[1])}` is not run. {fix}",
        )


def _cell_at(code: Code, line: int) -> str:
    above = "\n".join(code.text.split("\n")[:line])
    cells = re.findall(rf"^{re.escape(CELL)}(\d{{1,6}})$", above, re.MULTILINE)
    return f"Cell {cells[-1]}: " if cells else ""
