"""The check before the queue. It reads code, and never runs it."""

import re
from collections.abc import Mapping
from typing import Any

from jobs.frameworks import FRAMEWORKS
from jobs.frameworks.combined import SPELLINGS
from jobs.planning.modes import Mode
from jobs.preflight import pitfalls
from jobs.static_analysis import options
from jobs.static_analysis.code import Use, program_of
from jobs.static_analysis.facts import Facts, Finding

MOST_FINDINGS = 50


def check(entry: str, sources: Mapping[str, str]) -> Facts:
    program = program_of(entry, sources, SPELLINGS) if entry in sources else []
    if not program:
        message = "This was not checked: it is too large, or is not a Python file."
        return Facts(findings=[Finding("unread", "note", entry, 0, message)])
    opinions = [framework.recognise(program) for framework in FRAMEWORKS]
    found = next((opinion for opinion in opinions if opinion.evidence), opinions[0])
    declared = options.options_of(program)
    flag_names = options.role_flags_in(declared, distributed=found.mode is not Mode.SINGLE)
    is_unparsed = any(code.faults and not code.nodes for code in program)
    has_a_way = any(each.reads_role_variables or each.knows_its_role for each in opinions)
    return Facts(
        read=True,
        mode=found.mode,
        mode_reason=_reason(found.evidence),
        needs={**_role_flags(flag_names), **found.needs},
        options=declared,
        strict_options=options.are_strict(program),
        knows_its_role=bool(found.evidence or flag_names or has_a_way or is_unparsed),
        reads_tf_config=found.reads_role_variables,
        findings=list(pitfalls.findings_in(program, found.mode))[:MOST_FINDINGS],
    )


def _role_flags(names: dict[str, str] | None) -> dict[str, Any]:
    if names and all(re.fullmatch(r"[\w.-]{0,60}", flag, re.ASCII) for flag in names.values()):
        return {"role_flags": True, "flag_names": names}
    return {}


def _reason(evidence: Use | None) -> str:
    if evidence is None:
        return "The script uses nothing that spans several machines."
    return f"{evidence.path} uses {evidence.text.rpartition('.')[2]} on line {evidence.line}."
