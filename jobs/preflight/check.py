"""The check before the queue. It reads code, and never runs it."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from jobs.planning.modes import Mode
from jobs.preflight import pitfalls
from jobs.static_analysis import options
from jobs.static_analysis.code import Code, Use, program_of, string_in
from jobs.static_analysis.facts import Facts, Finding

MOST_FINDINGS = 50
SERVER = r"\.(train|distribute)\.Server$"
STRATEGIES = {
    Mode.PARAMETER_SERVER: r"\b(ParameterServerStrategy(V2)?|ClusterCoordinator)$",
    Mode.MULTI_WORKER: r"\b(MultiWorkerMirroredStrategy|CollectiveAllReduceStrategy)$",
}
BETWEEN_GRAPH = r"\.(replica_device_setter|SyncReplicasOptimizer)$"
SUPERVISED = r"\.(MonitoredTrainingSession|Supervisor)$"
ROLES = r"ClusterResolver|ClusterSpec|^horovod|^mpi4py|\.distribute\.Server"


def check(entry: str, sources: Mapping[str, str]) -> Facts:
    program = program_of(entry, sources) if entry in sources else []
    if not program:
        message = "This was not checked: it is too large, or is not a Python file."
        return Facts(findings=[Finding("unread", "note", entry, 0, message)])
    names = [use for code in program for use in code.names]
    strings = [use for code in program for use in code.strings]
    mode, evidence = _mode(program, names, strings)
    declared = options.options_of(program)
    flag_names = options.role_flags_in(declared, distributed=mode is not Mode.SINGLE)
    reads_tf_config = _first("^TF_CONFIG$", strings) or _first("TFConfigClusterResolver", names)
    may_know = _first(ROLES, names) or any(code.faults and not code.nodes for code in program)
    return Facts(
        read=True,
        mode=mode,
        mode_reason=_reason(evidence),
        needs=_needs(mode, flag_names, program),
        options=declared,
        strict_options=options.are_strict(program),
        knows_its_role=bool(evidence or flag_names or reads_tf_config or may_know),
        reads_tf_config=bool(reads_tf_config),
        findings=list(pitfalls.findings_in(program, mode))[:MOST_FINDINGS],
    )


def _mode(program: list[Code], names: list[Use], strings: list[Use]) -> tuple[Mode, Use | None]:
    called = [code.at(call, name) for code in program for name, call in code.calls]
    # Estimator spreads itself between graphs, whichever strategy it is given.
    if use := _first(r"\.train_and_evaluate$", called):
        told = _first("^TF_CONFIG$", strings) or _first("Strategy$", called)
        if _first(STRATEGIES[Mode.MULTI_WORKER], called) is None:
            return (Mode.BETWEEN_GRAPH, use) if told else (Mode.SINGLE, None)
    for mode, pattern in STRATEGIES.items():
        if use := _first(pattern, called):
            return mode, use
    return _graph_mode(program, names, strings, called)


def _graph_mode(
    program: list[Code], names: list[Use], strings: list[Use], called: list[Use]
) -> tuple[Mode, Use | None]:
    server = _first(SERVER, called)
    spans_workers = next((use for code in program for use in _workers_in_a_loop(code)), None)
    remote = _first(r"^grpc://|^/job:(worker|ps)\b", strings)
    if spans_workers and not (server and _first(SUPERVISED, called)):
        return Mode.IN_GRAPH, spans_workers
    if server:
        return Mode.BETWEEN_GRAPH, _first(BETWEEN_GRAPH, called) or server
    if remote and _first(r"Session$|\.connect_to_cluster$", names):
        return Mode.IN_GRAPH, replace(remote, text="a remote device")
    if setter := _first(BETWEEN_GRAPH, called):
        return Mode.BETWEEN_GRAPH, setter
    return Mode.SINGLE, None


def _workers_in_a_loop(code: Code) -> Iterator[Use]:
    """One graph spans the workers when a loop's own variable picks the device."""
    loops = [node for node in code.nodes if isinstance(node, ast.For)]
    for loop in loops[:200] if "/job:worker" in code.text else []:
        counters = _names_in(loop.target)
        for node in ast.walk(loop):
            formats = isinstance(node, ast.BinOp | ast.JoinedStr) or _is_format_call(node)
            if formats and counters & _names_in(node) and _mentions_a_worker(node):
                yield code.at(loop, "a device on each worker")


def _is_format_call(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "format"


def _names_in(node: ast.AST) -> set[str]:
    return {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}


def _mentions_a_worker(node: ast.AST) -> bool:
    return any(string_in(inner).startswith("/job:worker") for inner in ast.walk(node))


def _needs(mode: Mode, flag_names: dict[str, str] | None, program: list[Code]) -> dict[str, Any]:
    needs: dict[str, Any] = {}
    if flag_names and all(re.fullmatch(r"[\w.-]{0,60}", f, re.ASCII) for f in flag_names.values()):
        needs |= {"role_flags": True, "flag_names": flag_names}
    calls = [(name, call) for code in program for name, call in code.calls]
    starts_a_server = any(re.search(SERVER, name) for name, _ in calls)
    serves = any(name.endswith(".join") and not call.args for name, call in calls)
    if mode.rules.coordinated and starts_a_server and serves:
        needs["own_servers"] = True
    return needs


def _first(pattern: str, uses: Sequence[Use]) -> Use | None:
    return next((use for use in uses if re.search(pattern, use.text)), None)


def _reason(evidence: Use | None) -> str:
    if evidence is None:
        return "The script uses nothing that spans several machines."
    return f"{evidence.path} uses {evidence.text.rpartition('.')[2]} on line {evidence.line}."
