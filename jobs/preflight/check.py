"""The check before the queue. It reads code, and never runs it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from jobs.frameworks import horovod
from jobs.frameworks.base import Framework, Recognition
from jobs.frameworks.combined import PACKAGES, SPELLINGS
from jobs.planning.modes import Mode
from jobs.preflight import launchers, pitfalls
from jobs.preflight.recognition import recognise
from jobs.static_analysis import module_form, options, shell, variables
from jobs.static_analysis.code import Code, program_of
from jobs.static_analysis.facts import Facts, Finding, Option

MOST_FINDINGS = 50
# Raise this when the check learns something that stored scripts should be read again for.
REVISION = 3


def check(entry: str, sources: Mapping[str, str]) -> Facts:
    is_shell = entry in sources and shell.is_script(entry, sources[entry])
    return replace((_shell_script if is_shell else _python)(entry, sources), revision=REVISION)


def _shell_script(entry: str, sources: Mapping[str, str]) -> Facts:
    """It is judged by the Python file that it runs: of several, by one that spans machines."""
    files = shell.python_files_in(entry, sources[entry], sources)
    inner = [Facts(), *(_python(path, sources) for path in files)]
    leading = max(inner, key=lambda facts: (facts.mode != Mode.SINGLE, facts.framework, facts.read))
    return launchers.facts_of(entry, sources[entry], leading)


def _python(entry: str, sources: Mapping[str, str]) -> Facts:
    program = program_of(entry, sources, SPELLINGS) if entry in sources else []
    if not program:
        message = "This was not checked: it is too large, or is not a Python file."
        return Facts(findings=[Finding("unread", "note", entry, 0, message)])
    framework, found = recognise(program)
    declared = options.options_of(program)
    flag_names = _flag_names(declared, found.mode)
    module, about_imports = module_form.need_of(program[0], sources)
    is_unparsed = any(code.faults and not code.nodes for code in program)
    has_a_way = found.evidence or found.reads_role_variables or found.knows_its_role
    findings = [*_horovod(found, framework), *about_imports]
    return Facts(
        read=True,
        mode=found.mode,
        mode_reason=_reason(found),
        needs={**_role_flags(flag_names), **found.needs},
        options=declared,
        strict_options=options.are_strict(program),
        knows_its_role=bool(has_a_way or flag_names or is_unparsed),
        reads_tf_config=found.reads_role_variables,
        findings=[*pitfalls.findings_in(program, found.mode, framework), *findings][:MOST_FINDINGS],
        cautions=list(pitfalls.cautions_in(program, framework))[:MOST_FINDINGS],
        framework=framework.package if framework else "",
        packages=_packages(program),
        also_runs_in=list(found.also_runs_in),
        other_modes=list(framework.modes) if framework else [],
        starts_its_ranks=found.starts_its_ranks,
        size=found.size,
        module=module,
        rank_flag=_rank_flag(program, declared, found),
        settings_style=options.settings_style_of(program),
    )


def _flag_names(declared: Sequence[Option], mode: Mode) -> dict[str, str] | None:
    if mode.rules.sees_all_gpus:
        return None
    return options.role_flags_in(declared, distributed=mode is not Mode.SINGLE)


def _role_flags(names: dict[str, str] | None) -> dict[str, Any]:
    if names and all(re.fullmatch(r"[\w.-]{0,60}", flag, re.ASCII) for flag in names.values()):
        return {"role_flags": True, "flag_names": names}
    return {}


def _rank_flag(program: Sequence[Code], declared: Sequence[Option], found: Recognition) -> str:
    """torch.distributed.launch passed --local_rank, and torchrun does not."""
    is_told = found.knows_its_role or variables.inherited("LOCAL_RANK", program)
    named = (each for each in declared if re.fullmatch("--local[-_]rank", each.name))
    is_used = any(use.text.endswith(".local_rank") for code in program for use in code.names)
    return next((each.name for each in named if each.required or (is_used and not is_told)), "")


def _packages(program: Sequence[Code]) -> list[str]:
    imports = (use for code in program for use in code.imports if not code.is_conditional(use))
    names = {use.text.partition(".")[0] for use in imports}
    own = {part.removesuffix(".py") for code in program for part in code.path.split("/")}
    return [name for name in PACKAGES if name in names - own]


def _horovod(found: Recognition, framework: Framework | None) -> list[Finding]:
    if not (found.evidence and found.evidence.text == horovod.LABEL):
        return []
    instead = f" Use {framework.hints.distribution}." if framework else ""
    return [Finding.warning("horovod", found.evidence, horovod.UNSUPPORTED + instead)]


def _reason(found: Recognition) -> str:
    if (use := found.evidence) is None:
        return "The script uses nothing that spans several machines."
    verb = "starts its own processes with" if found.starts_its_ranks else "uses"
    name = use.text if use.text.endswith(".initialize") else use.text.rpartition(".")[2]
    return f"{use.path} {verb} {name} on line {use.line}."
