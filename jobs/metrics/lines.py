"""What one line of a script's output says about training."""

import re

from jobs.diagnosis.tracebacks import NATIVE
from jobs.frameworks import FRAMEWORKS
from jobs.frameworks.combined import log_pattern
from jobs.frameworks.progress import COUNT, NUMBER, Kind, Report, count_in, finite

CALLBACK = re.compile(log_pattern(lambda own: own.callbacks))

QUALIFIERS = (
    "train|training|val|valid|validation|test|eval|dev|final|best|avg|average|mean|total|running"
    "|learning|cross|gen|generator|disc|discriminator|critic|actor|policy|value|grad|gradient|top"
    "|reconstruction|kl|minibatch|batch|epoch|f1"
)
PAIR = re.compile(
    rf"(?<![\w/.@-])(?P<name>(?:(?:{QUALIFIERS}) ){{0,2}}[a-z][\w/.@-]{{0,59}})['\"]?"
    rf"(?: \([\w %]{{1,30}}\))?(?: at (?:step|epoch) {COUNT})? {{0,3}}(?:=|:(?=[ \t]|\S*\.\d))"
    rf"[ \t]{{0,12}}['\[]?(?P<value>{NUMBER})(?:%|m?s)?(?![\w:/-]|[.,]\d)",
    re.IGNORECASE,
)
COUNTER = re.compile(
    r"(?<![\w/-])(?:(?P<epoch>epoch)|(?:global[_ ])?step|iter(?:ation)?|batch|episode)['\"]?"
    rf"[ :=#\[]{{1,8}}(?P<at>{COUNT})(?:\.0)?(?![.\d])(?: ?(?:/|of) ?(?P<of>{COUNT}))?",
    re.IGNORECASE,
)
LOGGING = re.compile(r"INFO:[\w.]+:|I\d{4} [\d:.]+ +\d+ \S+\.py:\d+\] ")
TENSOR = log_pattern(lambda own: own.tensors)
WRAPPED = re.compile(rf"(?:{TENSOR}|tensor|np\.float\d+|array)\(({NUMBER})(?:[^()]|\(\))*\)")
# With no colon or equals sign, only these names are safe to read: "training accuracy 0.86".
UNPUNCTUATED = re.compile(r"(?<![a-z])(loss|acc|accuracy) (?=-?\d+\.\d|nan\b)", re.IGNORECASE)
CALL = re.compile(r"(?<=\w)\([^)]*\)?")
# Warnings, tracebacks, and what frameworks print of their own workings.
NOT_TRAINING = re.compile(
    r"WARNING|ERROR|\w(?:Error|Exception|Warning)\b|^\s+File \"|^    +\w+ = "
    rf"|{log_pattern(lambda own: own.not_training)}"
)
NOT_METRICS = re.compile(
    r"(?:\w+_)?(?:epoch|step|iter|iteration|batch|episode|params|pid|port|rank|task|index|id|seed"
    r"|line|errno|code|version|shape|device|gpu|cpu|cuda|replica|worker|node|job|python|numpy"
    rf"|eta|{log_pattern(lambda own: own.not_metrics)})s?",
    re.IGNORECASE,
)
TRAINING_LOSS = re.compile(r"^(?!best|min|prev|last).*(?:loss|cost)(?!_scale)", re.IGNORECASE)


def parse(line: str) -> Report | None:
    for framework in FRAMEWORKS:
        if own := framework.read_progress(line):
            return own
    if prefix := LOGGING.match(line):
        line = line[prefix.end() :]
    if NATIVE.match(line) or NOT_TRAINING.search(line):
        return None
    report = _printed(line)
    if CALLBACK.match(line) and not report.values:
        return Report(Kind.CALLBACK)
    return report if report.values or report.epochs or report.steps else None


def _printed(line: str) -> Report:
    report = Report(Kind.PRINTED)
    plain = UNPUNCTUATED.sub(r"\1: ", CALL.sub("", WRAPPED.sub(r"\1", line)))
    for pair in PAIR.finditer(plain):
        if not NOT_METRICS.fullmatch(name := _tidy(pair["name"])):
            report.values[name] = finite(float(pair["value"]))
    for counter in COUNTER.finditer(line):
        if counter["epoch"] and report.epoch is None:
            report.epoch, report.epochs = int(counter["at"]), count_in(counter["of"])
        elif not counter["epoch"] and report.step is None:
            report.step, report.steps = int(counter["at"]), count_in(counter["of"])
    return report


def _tidy(name: str) -> str:
    return "_".join(word.lower() if word.istitle() else word for word in name.split(" "))
