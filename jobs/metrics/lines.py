"""What one line of a script's output says about training."""

import math
import re
from dataclasses import dataclass, field
from enum import Enum

from jobs.diagnosis.tracebacks import NATIVE

# None stands for NaN and the infinities, which JSON cannot hold.
Value = float | None

NUMBER = (
    r"[-+]?(?:(?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})(?:[eE][-+]?\d{1,3})?|(?i:nan|inf(?:inity)?))"
)
COUNT = r"\d{1,12}"
HEADER = re.compile(rf"\s*Epoch ({COUNT})/({COUNT})\s*$")
BAR = re.compile(
    rf"\s*(?:(?P<step>{COUNT})/(?P<steps>{COUNT}|Unknown) +(?:\[[=>.]+\] +|━+ +)?(?:- )?|- )"
    r"(?P<eta>ETA: )?\d[\d:]*s?(?= |$)"
)
BAR_VALUE = re.compile(rf" - ([^\s:][^:]{{0,79}}?): ({NUMBER})(?![\d:.])")
CALLBACK = re.compile(r"Epoch \d+: |Restoring model weights")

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
WRAPPED = re.compile(rf"(?:tf\.Tensor|tensor|np\.float\d+|array)\(({NUMBER})(?:[^()]|\(\))*\)")
# With no colon or equals sign, only these names are safe to read: "training accuracy 0.86".
UNPUNCTUATED = re.compile(r"(?<![a-z])(loss|acc|accuracy) (?=-?\d+\.\d|nan\b)", re.IGNORECASE)
CALL = re.compile(r"(?<=\w)\([^)]*\)?")
# Warnings, tracebacks, and the protocol buffers that TensorFlow prints.
NOT_TRAINING = re.compile(
    r"WARNING|ERROR|\w(?:Error|Exception|Warning)\b|/job:|^\s+File \"|^\s+• "
    rf"|^\s+\w+: {COUNT}$|^    +\w+ = |^\s*(?:To enable|Additional GRPC|:\{{)"
)
NOT_METRICS = re.compile(
    r"(?:\w+_)?(?:epoch|step|iter|iteration|batch|episode|params|pid|port|rank|task|index|id|seed"
    r"|line|errno|code|version|shape|device|gpu|cpu|cuda|replica|worker|node|job|python|tensorflow"
    r"|tf|keras|numpy|eta)s?",
    re.IGNORECASE,
)
TRAINING_LOSS = re.compile(r"^(?!best|min|prev|last).*(?:loss|cost)(?!_scale)", re.IGNORECASE)


class Kind(Enum):
    # Keras's "Epoch 3/10"
    HEADER = "header"
    # Keras's progress bar, or its line under verbose=2
    BAR = "bar"
    CALLBACK = "callback"
    PRINTED = "printed"


@dataclass
class Report:
    kind: Kind
    values: dict[str, Value] = field(default_factory=dict)
    epoch: int | None = None
    epochs: int | None = None
    step: int | None = None
    steps: int | None = None
    # The bar has reached its end.
    complete: bool = False


def parse(line: str) -> Report | None:
    if header := HEADER.match(line):
        return Report(Kind.HEADER, epoch=int(header[1]), epochs=int(header[2]))
    if (bar := BAR.match(line)) and (bar["step"] or " - loss: " in line):
        return _bar(bar)
    if prefix := LOGGING.match(line):
        line = line[prefix.end() :]
    if NATIVE.match(line) or NOT_TRAINING.search(line):
        return None
    report = _printed(line)
    if CALLBACK.match(line) and not report.values:
        return Report(Kind.CALLBACK)
    return report if report.values or report.epochs or report.steps else None


def finite(number: float) -> Value:
    return number if math.isfinite(number) else None


def _bar(bar: re.Match[str]) -> Report:
    pairs = BAR_VALUE.findall(bar.string, bar.end())
    # Keras 2 puts the time an epoch and a step took among the values, with no colon.
    values = {name.rpartition(" - ")[2]: finite(float(value)) for name, value in pairs}
    step, steps = _count(bar["step"]), _count(bar["steps"])
    complete = step == steps and not bar["eta"]
    return Report(Kind.BAR, values, step=step, steps=steps, complete=complete)


def _printed(line: str) -> Report:
    report = Report(Kind.PRINTED)
    plain = UNPUNCTUATED.sub(r"\1: ", CALL.sub("", WRAPPED.sub(r"\1", line)))
    for pair in PAIR.finditer(plain):
        if not NOT_METRICS.fullmatch(name := _tidy(pair["name"])):
            report.values[name] = finite(float(pair["value"]))
    for counter in COUNTER.finditer(line):
        if counter["epoch"] and report.epoch is None:
            report.epoch, report.epochs = int(counter["at"]), _count(counter["of"])
        elif not counter["epoch"] and report.step is None:
            report.step, report.steps = int(counter["at"]), _count(counter["of"])
    return report


def _tidy(name: str) -> str:
    return "_".join(word.lower() if word.istitle() else word for word in name.split(" "))


def _count(digits: str | None) -> int | None:
    return int(digits) if digits and digits.isdecimal() else None
