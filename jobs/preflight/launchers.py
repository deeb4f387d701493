"""Shell scripts and command lines that start processes of their own."""

import re
from dataclasses import replace

from jobs.frameworks import horovod
from jobs.planning.modes import Mode
from jobs.static_analysis import shell
from jobs.static_analysis.code import Use
from jobs.static_analysis.facts import Facts, Finding, Size

# These start a node's ranks, and each node needs a copy.
ON_EACH_NODE = re.compile(
    r"torchrun|torch\.distributed\.(run|launch)|accelerate(\.commands\.launch)?|deepspeed"
)
# One copy of these starts the ranks of every node.
ONCE = re.compile("srun|mpirun|mpiexec|horovodrun")
JOINS_NODES = re.compile(r"MUSTER_NODE_RANK|SLURM_(NODEID|PROCID)|rdzv[-_]endpoint")
STAYS_ON_A_NODE = re.compile(r"--standalone\b|--rdzv[-_]endpoint[= ](localhost|127\.0\.0\.1)\b")
NODE_COUNT = re.compile(r"--(?:nnodes|num[-_](?:machines|nodes))[= ](\d{1,3})(?!\S)")
TEE = re.compile(r"\|&?[ \t]*tee\b")
DIRECTIVE = re.compile(r"^#(SBATCH|PBS|\$)[ \t]+-", re.MULTILINE)
TORCHRUN = (
    "--nnodes $MUSTER_NODE_COUNT --node-rank $MUSTER_NODE_RANK --master-addr $MUSTER_MAIN_HOST "
    "--master-port $MUSTER_MAIN_PORT"
)


def facts_of(path: str, text: str, inner: Facts = Facts()) -> Facts:
    """`inner` is about the Python file that the text runs, if that is known."""
    # Its options, and the way that it is started, are the text's own affair.
    facts = replace(
        inner,
        read=True,
        options=[],
        strict_options=False,
        module="",
        rank_flag="",
        needs={name: inner.needs[name] for name in ("nodes", "ps") if name in inner.needs},
        findings=[
            *_directives(path, text),
            *_hidden_failure(path, text),
            *(each for each in inner.findings if each.kind != "import"),
        ],
        cautions=[each for each in inner.cautions if each.kind != "term" or "trap " not in text],
        knows_its_role=inner.knows_its_role or not inner.read or "MUSTER_" in text,
    )
    if command := _launcher_in(text):
        line = " ".join(command.words)
        nodes = int(found[1]) if (found := NODE_COUNT.search(line)) else 0
        joins_nodes = JOINS_NODES.search(text) and nodes != 1 and not STAYS_ON_A_NODE.search(line)
        return _launched(facts, Use(path, command.line, command.program), bool(joins_nodes), nodes)
    if "SLURM_PROCID" in text and Mode(facts.mode) is not Mode.RANKS:
        reason = f"{path} uses SLURM_PROCID."
        return replace(facts, mode=Mode.RANKS, mode_reason=reason, also_runs_in=[facts.mode])
    return facts if inner.read else replace(facts, mode_reason=f"{path} is a shell script.")


def _launcher_in(text: str) -> shell.Command | None:
    for command in shell.commands_in(text):
        name = command.program
        is_another_verb = name == "accelerate" and "launch" not in command.words
        if (ONCE.fullmatch(name) or ON_EACH_NODE.fullmatch(name)) and not is_another_verb:
            return command
    return None


def _launched(facts: Facts, launcher: Use, joins_nodes: bool, nodes: int) -> Facts:
    """`nodes` is the number that the launcher is given, or 0 if it is not written out."""
    name = launcher.text
    if name == "horovodrun":
        unsupported = [Finding.warning("horovod", launcher, horovod.UNSUPPORTED)]
        others = [each for each in facts.findings if each.kind != "horovod"]
        facts = replace(facts, findings=[*unsupported, *others])
    spans_nodes = name == "srun" or (joins_nodes and not ONCE.fullmatch(name))
    size = Size(
        nodes=nodes if nodes > 1 else 0,
        reason=f"{launcher.path} tells {name} of {nodes} nodes.",
        fix="Give it $MUSTER_NODE_COUNT",
    )
    return Facts(
        read=True,
        size=size,
        needs={"nodes": nodes} if spans_nodes and nodes else {},
        mode=Mode.RANKS if spans_nodes else Mode.SINGLE,
        mode_reason=f"{launcher.path} starts its own processes, with {name}.",
        also_runs_in=[Mode.SINGLE, Mode.RANKS],
        knows_its_role=True,
        has_a_launcher=True,
        framework=facts.framework,
        packages=facts.packages,
        settings_style=facts.settings_style,
        findings=facts.findings,
        cautions=_cautions(launcher, joins_nodes),
    )


def _cautions(launcher: Use, joins_nodes: bool) -> list[Finding]:
    name = launcher.text
    if ONCE.fullmatch(name):
        message = (
            f"Muster starts every task itself, and each would run {name} and start more. "
            f"Remove {name}: the ranks mode gives each task what srun would."
        )
        # mpirun can fill one node from a single task, but that task is already srun's step.
        return [Finding.warning("srun" if name == "srun" else "launcher-once", launcher, message)]
    message = (
        f"{name} starts a node's ranks itself, and each of this job's workers would run it. Run "
        "one worker a node in ranks mode, or run the Python file itself in pytorch mode."
    )
    cautions = [Finding.warning("launcher-twice", launcher, message)]
    if not joins_nodes:
        message = (
            f"{name} is not told of the other nodes, so each would train alone. Give it the "
            f"job's, as in `torchrun {TORCHRUN}`."
        )
        cautions.append(Finding.warning("launcher-apart", launcher, message))
    return cautions


def _hidden_failure(path: str, text: str) -> list[Finding]:
    if not (found := TEE.search(text)) or "pipefail" in text or "PIPESTATUS" in text:
        return []
    message = (
        "A pipeline's exit code is that of its last program, so `tee` would make a failure look "
        "like a success. Begin with `set -o pipefail`, or leave it out: Muster keeps the log."
    )
    return [Finding.warning("tee", _place_of(found, path), message)]


def _place_of(found: re.Match[str], path: str) -> Use:
    return Use(path, found.string.count("\n", 0, found.start()) + 1, "")


def _directives(path: str, text: str) -> list[Finding]:
    if not (found := DIRECTIVE.search(text)):
        return []
    message = (
        f"#{found[1]} lines are only comments here, and the job's own settings count. To fill "
        "those in from this file, use “Import a batch file”."
    )
    return [Finding.warning("directives", _place_of(found, path), message)]
