"""Things in a script that work on a laptop, or once did, and fail on a cluster."""

import ast
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from jobs.frameworks.tensorflow.tf1 import old_name
from jobs.planning.modes import Mode
from jobs.static_analysis.code import Code, Use, string_in
from jobs.static_analysis.facts import Finding
from jobs.uploads.names import shown
from jobs.uploads.notebooks import CELL, NOT_RUN

GONE = re.compile(r"tensorflow\.(?:compat\.v1\.)?(contrib|estimator|examples\.tutorials)\b")
HOST = re.compile(
    r"""(?:^|[\s,"'\[]|grpc://)
    ((?:\d{1,3}(?:\.\d{1,3}){3}|[A-Za-z][\w-]{0,62}(?:\.[\w-]{1,63}){0,8}):[1-9]\d{3,4})
    (?=$|[,"'\]])""",
    re.VERBOSE,
)
LAPTOP_PATH = re.compile(r"[A-Za-z]:[\\/]\w|/Users/\w|/content/|/kaggle/")
NOT_A_MODEL = re.compile(r"(?i)scaler|encoder$|tokenizer|vectori[sz]er|pca|datagen|sklearn")
VARIABLES = {
    "TF_CONFIG": (
        "hosts",
        "The script overwrites TF_CONFIG, in which Muster gives each task its role and its "
        "peers' addresses. Remove this.",
    ),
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
    if mode in (Mode.MULTI_WORKER, Mode.PARAMETER_SERVER):
        yield from _keras_fit(program)
    yield from _relative_imports(program[0])
    for code in program:
        for search in (_old_tensorflow, _fixed_hosts, _variables, _laptop, _notebook_lines):
            yield from search(code)


def _warning(kind: str, use: Use, message: str) -> Finding:
    return Finding(kind, "warning", use.path, use.line, message)


def _old_tensorflow(code: Code) -> Iterator[Finding]:
    old = [(use, name) for use in code.names if (name := old_name(use.text))]
    if old:
        names = list(dict.fromkeys(name for _, name in old))
        listed = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")
        yield _warning(
            "tf1",
            old[0][0],
            f"TensorFlow 2 does not have these TensorFlow 1 names: {listed}. Use a TensorFlow 1 "
            "environment, or `import tensorflow.compat.v1 as tf` and `tf.disable_v2_behavior()`.",
        )
    gone = {match[1]: use for use in reversed(code.names) if (match := GONE.match(use.text))}
    for name, use in gone.items():
        kind, since = ("estimator", "2.16") if name == "estimator" else ("tf1", "2.0")
        message = f"tf.{name} was removed in TensorFlow {since}. Use an older environment."
        yield _warning(kind, use, message)


def _keras_fit(program: Sequence[Code]) -> Iterator[Finding]:
    names = {use.text for code in program for use in code.names}
    chosen = any(use.text == "TF_USE_LEGACY_KERAS" for code in program for use in code.strings)
    direct = any(use.text.split(".")[0] == "keras" for code in program for use in code.imports)
    if any(name.startswith("tf_keras") for name in names) or (chosen and not direct):
        return
    for code, name, call in ((file, *call) for file in program for call in file.calls):
        if name.endswith(".fit") and not NOT_A_MODEL.search(name.removesuffix(".fit")):
            # The legacy switch redirects tf.keras, and leaves the keras package as it is.
            fix = "Import `tf_keras as keras`" if direct else "Turn on legacy Keras (tf-keras)"
            yield _warning(
                "keras-import" if direct else "keras-fit",
                code.at(call, name),
                "Keras 3, the default since TensorFlow 2.16, cannot `fit` under a multi-machine "
                f"distribution strategy. {fix}, or write a custom training loop.",
            )
            return


def _relative_imports(entry: Code) -> Iterator[Finding]:
    use = next((use for use in entry.imports if use.text.startswith(".")), None)
    if use and "ImportError" not in entry.text:
        message = "A relative import fails in the file that is run. Import the module by name."
        yield _warning("import", use, message)


def _fixed_hosts(code: Code) -> Iterator[Finding]:
    for use in code.strings:
        if match := HOST.search(use.text):
            yield _warning(
                "default-hosts" if _is_a_default(code, use) else "hosts",
                use,
                f"The host {shown(match[1])} is hard-coded, but a job's nodes and ports differ on "
                "every run. Read them from TF_CONFIG, or from the role flags.",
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
                    yield _warning(pitfall[0], code.at(node, ""), pitfall[1])


def _laptop(code: Code) -> Iterator[Finding]:
    if use := next((use for use in code.imports if use.text.startswith("google.colab")), None):
        message = f"{_cell_at(code, use.line)}google.colab exists only in Colab. Remove it."
        yield _warning("colab", use, message)
    paths = (use for use in code.strings if LAPTOP_PATH.match(use.text))
    if use := next((use for use in paths if not _is_a_default(code, use)), None):
        yield _warning(
            "path",
            use,
            f"{shown(use.text)} looks like a path on another computer. Use one relative to the "
            "project, or link a cluster folder in as data.",
        )
    use = next((use for use in code.names if use.text.startswith("get_ipython")), None)
    if use and not re.search("NameError|except:", code.text):
        yield _warning("notebook", use, "get_ipython() exists only in a notebook. Remove it.")


def _notebook_lines(code: Code) -> Iterator[Finding]:
    marks = re.finditer(f"{re.escape(NOT_RUN)}([!%].*)", code.text)
    for mark in islice(marks, 10):
        line = code.text.count("\n", 0, mark.start()) + 1
        shell = re.match(r"!|%%(bash|sh|script)\b|%(pip|conda)\b", mark[1])
        fix = "Packages belong in the environment."
        if " install" not in mark[1]:
            fix = "If it matters, do it in Python, or in the environment's set-up lines."
        yield _warning(
            "notebook",
            Use(code.path, line, ""),
            f"{_cell_at(code, line)}The notebook's {'shell line' if shell else 'command'} "
            f"`{shown(mark[1])}` is not run. {fix}",
        )


def _cell_at(code: Code, line: int) -> str:
    above = "\n".join(code.text.split("\n")[:line])
    cells = re.findall(rf"^{re.escape(CELL)}(\d{{1,6}})$", above, re.MULTILINE)
    return f"Cell {cells[-1]}: " if cells else ""
