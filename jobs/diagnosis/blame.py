"""Which task is at fault, and why. A task that only lost a peer is never the one."""

import re
import signal
from dataclasses import replace

from jobs.diagnosis.case import Case, Diagnosis, Exit
from jobs.diagnosis.excerpt import shorten
from jobs.diagnosis.rules import RULES, STALLS
from jobs.diagnosis.rules.resources import more_memory
from jobs.diagnosis.rules.rule import LONGEST_DETAIL, first, quote
from jobs.schedulers import LOG_PREFIXES

MOST_LOGS_READ = 16
NEARLY_FULL = 0.9
REMARK = re.compile(r"^[IW]\d{4} |^[\d :.-]+ [IW] |^(?:WARNING|INFO)|Warning: ")
ERROR = re.compile(r"[\w.]*(?:Error|Exception)\b|F\d{4} |[\d :.-]+ F ")
SCHEDULER = re.compile(rf"(?:\[\S+\] )?(?:{'|'.join(LOG_PREFIXES)})")
SIGNALS: dict[int, str] = {
    signal.SIGKILL: "Muster did not send it. Clusters kill a task this way when it uses more "
    "memory than the job asked for, so check its memory on the metrics tab.",
    signal.SIGTERM: "Muster did not send it. Look in the scheduler's log for who did.",
    signal.SIGSEGV: "It crashed in compiled code. Set PYTHONFAULTHANDLER=1 to see where.",
    signal.SIGILL: "Its {framework} was built for a newer CPU than the node's. Choose another "
    "queue or another build.",
}


def blame(case: Case, failed_first: str) -> Diagnosis:
    witness = _peer_loss(case, failed_first)
    if not witness:
        return _own_fault(case, failed_first)
    named = [name for name in _peers(case, witness) if name != failed_first]
    for name in _suspects(case, failed_first, named):
        if _failed_by_itself(case, name):
            return _own_fault(case, name)
    # A framework also aborts the collective operations of the task that is at fault.
    own = _own_fault(case, failed_first)
    alone = len(case.task_names) == 1 and not any("ollective" in line for line in witness)
    if not named and (alone or own.cause not in ("unknown", "signal")):
        return own
    return _vanished(case, failed_first, named, witness)


def stalled(case: Case, name: str) -> Diagnosis | None:
    words = case.log(name).last_words
    found = first(rule.in_lines(case, name, words) for rule in STALLS)
    if not found:
        return None
    found = replace(found, message=case.framework.with_task_names(found.message))
    if (left_behind := case.framework.causes.left_behind) and found.cause == left_behind.key:
        return found
    awaited = (
        peer for peer in _peers(case, found.lines) if peer != name and peer in case.task_names
    )
    return replace(found, task=next(awaited, None))


def _own_fault(case: Case, name: str) -> Diagnosis:
    exception, exit = case.exception_of(name), case.exit_of(name)
    if not exception:
        found = _by_last_words(case, name) or stalled(case, name) or _by_signal(case, name, exit)
        return found or _unexplained(case, name, exit)
    # Scripts catch a failed import only to raise it again in their own words.
    links = exception.chain(causes_only=exception.kind != "ImportError")
    found = first(rule.in_exception(case, name, link) for link in links for rule in RULES)
    # An uncaught exception exits with 1, so with another code the script chose to stop later.
    return (
        (exit.code != 1 and _by_last_words(case, name)) or found or _unexplained(case, name, exit)
    )


def _by_last_words(case: Case, name: str) -> Diagnosis | None:
    words = [line for line in case.log(name).last_words if not REMARK.search(line)][-12:]
    errors = [line for line in words if ERROR.match(line)][-1:] + words[-1:]
    if case.exit_of(name).signal in (signal.SIGKILL, signal.SIGTERM):
        words, errors = [line for line in words if SCHEDULER.match(line)], []
    rules = (rule for rule in RULES if not rule.frames)
    return first(rule.in_lines(case, name, words if rule.printed else errors) for rule in rules)


def _by_signal(case: Case, name: str, exit: Exit) -> Diagnosis | None:
    log = case.log(name)
    if not exit.signal:
        return None
    if exit.signal == signal.SIGKILL and (warned := log.find("SIGTERM caught")):
        message = f"{name} ignored a SIGTERM from outside Muster, and was then killed."
        return Diagnosis("sigterm-ignored", name, message, SIGNALS[signal.SIGTERM], warned[-1:])
    nearly_full = case.memory_beside(name) >= NEARLY_FULL * case.plan.memory_mb
    if exit.signal == signal.SIGKILL and nearly_full:
        message = f"{name} was killed as the job ran out of the memory that it asked for."
        fix = "Ask for more memory, or hold less data at once."
        return Diagnosis("host-memory", name, message, fix, log.ending, more_memory(case))
    message = f"{name} was killed by {_signal_name(exit.signal)}."
    fix = SIGNALS.get(exit.signal, "Its last lines are below.").format(
        framework=case.framework.label
    )
    return Diagnosis("signal", name, message, fix, log.ending)


def _unexplained(case: Case, name: str, exit: Exit) -> Diagnosis:
    log = case.log(name)
    if not (exception := log.exception):
        message = f"{name} exited with code {exit.code}."
        return Diagnosis("unknown", name, message, f"Read the end of {name}'s log.", log.ending)
    said = ": ".join(filter(None, [exception.kind, shorten(exception.gist, LONGEST_DETAIL)]))
    message = f"{name} stopped with {said}{'' if said[-1] in '.?!…' else '.'}"
    fix = f"Start from the lines shown. The whole traceback is in {name}'s log."
    return Diagnosis("unknown", name, message, fix, quote(exception))


def _peer_loss(case: Case, name: str) -> list[str]:
    """The lines in which this task says that another one went away."""
    if exception := case.exception_of(name):
        said = [line for link in exception.chain(causes_only=False) for line in link.message]
    elif case.exit_of(name).signal in (0, signal.SIGABRT) and not stalled(case, name):
        said = case.log(name).last_words
    else:
        return []
    return case.framework.bystander_lines(said)


def _peers(case: Case, lines: list[str]) -> list[str]:
    found = [peer for line in lines for peer in case.framework.peers_in(line)]
    # A task that is unhealthy or unreachable is named last, after whoever reported it.
    return list(dict.fromkeys(reversed(found)))


def _suspects(case: Case, witness: str, named: list[str]) -> list[str]:
    failed = [name for name, exit in case.exits.items() if exit.code]
    failed.sort(key=lambda name: case.exits[name].time)
    optional = {task.name for task in case.plan.tasks if task.optional}
    everyone = dict.fromkeys([*named, *failed, *case.task_names])
    suspects = (name for name in everyone if name in case.task_names and name not in optional)
    return [name for name in suspects if name != witness][:MOST_LOGS_READ]


def _failed_by_itself(case: Case, name: str) -> bool:
    # A task can raise and then hang in its framework's shutdown until Muster stops it.
    exit, exception = case.exits.get(name), case.log(name).exception
    raised = exception is not None and exception.kind != "KeyboardInterrupt"
    return (bool(exit.code) if exit else raised) and not _peer_loss(case, name)


def _vanished(case: Case, witness: str, named: list[str], lines: list[str]) -> Diagnosis:
    finished = [name for name, exit in case.exits.items() if exit.code == 0]
    peer = next(iter([name for name in named if name in finished] or named or finished), None)
    found = Diagnosis(
        "peer-lost",
        peer if peer in case.task_names else None,
        f"{peer or 'Another task'} died or stopped answering, and {witness} could not go on "
        "without it.",
        f"{witness} is only a bystander. Read the end of {peer or 'each other task'}'s log, and "
        "the scheduler's. If nothing is there, check that node's memory and network.",
        lines[:4],
    )
    if peer not in finished:
        return found
    return replace(
        found,
        cause="peer-left-early",
        message=f"{peer} finished while {witness} was still training with it.",
        fix=case.framework.hints.uneven_steps,
    )


def _signal_name(number: int) -> str:
    known = {found.value: f" ({found.name})" for found in signal.Signals}
    return f"signal {number}{known.get(number, '')}"
