from pathlib import Path

from jobs.diagnosis.case import Case, Exit
from jobs.logs.store import AttemptLogs
from jobs.planning.plan import make_plan
from jobs.planning.spec import read_spec

CAPTURES = Path(__file__).parent.parent / "captures/tensorflow"


def capture(name):
    return (CAPTURES / f"{name}.log").read_bytes()


def raised(*message, code="main()"):
    frame = ['  File "/home/bob/muster/m1/code/train.py", line 9, in <module>', f"    {code}"]
    return "\n".join(["Traceback (most recent call last):", *frame, *message, ""])


def make_case(folder, logs, exits=None, spec=None, **facts):
    """The first of `exits` is the task that failed first. By default the first log's exits 1."""
    spec = read_spec({"script": 1, "cluster": "falcon", "mode": "single", **(spec or {})})
    copies = AttemptLogs(folder, 256 * 1024**2)
    for name, text in logs.items():
        copies.log(name).write(0, text if isinstance(text, bytes) else text.encode())
    exits = {next(iter(logs)): 1} if exits is None else exits
    if failed := [name for name, code in exits.items() if code]:
        facts.setdefault("verdict", {"outcome": "failed", "reason": "task", "task": failed[0]})
    exits = {name: Exit(code, time) for time, (name, code) in enumerate(exits.items())}
    return Case(spec, make_plan(spec, "train.py"), copies, exits=exits, **facts)
