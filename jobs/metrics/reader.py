"""Follows one task's log from where it last stopped, and turns its lines into points."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from jobs.frameworks.combined import log_pattern
from jobs.frameworks.progress import Kind, Report, Value
from jobs.logs import terminal
from jobs.logs.store import Copy
from jobs.logs.timeline import Timeline
from jobs.metrics.curves import Curves
from jobs.metrics.lines import TRAINING_LOSS, parse
from jobs.metrics.pace import Pace
from jobs.metrics.series import Axis, Point

CHUNK = 32 * 1024
LONGEST_LINE = 8 * 1024
START_UP = 8 * CHUNK
PIECE = re.compile(rb"[^\r\n]+")
# Most lines of a flood are passed over by this alone.
PROMISING = re.compile(
    rb"""[:=][ \t]*['\[]?(?:[-+.\dNnIi]|t\w+[.(]|array)|\d ?(?:/|of) ?[\dU]|Epoch"""
    rb"|(?:oss|cc|acy) [-\dn]"
)
NO_GPU = re.compile(
    log_pattern(lambda own: own.gpu_unseen).encode()
    + rb"|(?im:\bGPUs?(?: available)? ?: +(?:0|\[\])$)"
)
GPU_IN_USE = re.compile(log_pattern(lambda own: own.gpu_in_use).encode())
TALKATIVE = re.compile(log_pattern(lambda own: own.talkative).encode())
DIVERGED = re.compile(log_pattern(lambda own: own.diverged).encode())
STILL_WAITING = re.compile(log_pattern(lambda own: own.still_waiting).encode())


@dataclass
class MetricsReader:
    task: str
    attempt: int
    offset: int = 0
    # The log's size when it was last read to its end, and when it last showed a sign of life.
    seen: int = 0
    heard: int = 0
    pace: Pace = field(default_factory=Pace)
    # The values on a progress bar that is still moving.
    live: dict[str, Value] = field(default_factory=dict)
    # An epoch has been announced, and its result not yet given.
    in_epoch: bool = False
    has_bars: bool = False
    after_callback: bool = False
    epoch_announced: int | None = None
    # Where the loss first stopped being a number: "epoch 3", or "" if that is not known.
    diverged_in: str | None = None
    has_trained: bool = False
    # What the framework said of GPUs as it started, and whether its remarks are shown at all.
    gpu_in_use: bool = False
    no_gpu: bool = False
    is_talkative: bool = False

    @property
    def missed_its_gpus(self) -> bool:
        # The CPU build says nothing of GPUs. A GPU build would have, before the first step.
        return not self.gpu_in_use and (self.no_gpu or (self.is_talkative and self.has_trained))

    def read_chunk(self, log: Copy, times: Timeline, curves: Curves, ended: bool = False) -> bool:
        """Take in a little more. False once there is nothing left but an unfinished line."""
        data = log.read(self.offset, self.offset + CHUNK)
        if not data:
            ahead = [stretch.start for stretch in log.held if stretch.start > self.offset]
            self.offset = min(ahead, default=self.offset)
            return bool(ahead)
        whole = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        if not whole and (ended or len(data) == CHUNK or self._is_before_a_gap(log, data)):
            whole = len(data)
        for end, report in _reports(data[:whole]):
            self._take(report, times.time_at(self.offset + end - 1) or log.modified, curves)
        if not whole:
            self._glance(data, times.time_at(self.offset + len(data) - 1) or time.time())
        self._notice(data)
        self.offset += whole
        return bool(whole)

    def skip_to(self, log: Copy, offset: int) -> None:
        self.offset = offset + log.read(offset, offset + CHUNK).find(b"\n") + 1

    def caught_up(self, log: Copy, size: int) -> None:
        if not STILL_WAITING.search(log.read(max(size - 120, 0), size)):
            self.heard = size
        self.seen = size

    def _take(self, report: Report, when: float, curves: Curves) -> None:
        if report.kind is Kind.HEADER:
            self.in_epoch, self.epoch_announced, self.live = True, report.epoch, {}
            self.pace.follow(report, when)
        elif report.kind is Kind.BAR and report.values:
            self._take_bar(report, when, curves)
        elif report.kind is Kind.PRINTED:
            self._take_printed(report, when, curves)
        self.after_callback = report.kind in (Kind.CALLBACK, Kind.PRINTED)
        self._check(report)

    def _take_bar(self, bar: Report, when: float, curves: Curves) -> None:
        # No epoch is announced when there is only one.
        training = self.in_epoch or self.epoch_announced is None
        if not bar.complete:
            self._move_bar(bar, when)
            return
        redrawn = not training and self._is_redrawn(bar)
        prefix = "" if training or redrawn else "eval_"
        axis: Axis = "report" if prefix else "epoch"
        for name, value in bar.values.items():
            if series := curves.find("log", self.task, prefix + name, axis, from_bar=True):
                if redrawn and series.last and series.is_at(self.epoch_announced):
                    place = series.last.step
                else:
                    place = series.place(None if prefix else self.epoch_announced, self.attempt)
                curves.add(series, Point(place, value, when))
        if training:
            self.pace.follow(bar, when)
            self.in_epoch, self.has_bars, self.live = False, True, {}

    def _is_redrawn(self, bar: Report) -> bool:
        """A callback that prints leaves a full bar behind, and the real one is drawn after it."""
        validated = any(name.startswith("val_") for name in bar.values)
        return validated or (self.after_callback and bar.steps == self.pace.steps)

    def _move_bar(self, bar: Report, when: float) -> None:
        if self.in_epoch or self.epoch_announced is None:
            self.pace.follow(bar, when)
            self.has_bars = True
            self.live = dict(list(bar.values.items())[:8])

    def _take_printed(self, report: Report, when: float, curves: Curves) -> None:
        if not self.has_bars:
            if report.epoch is None and report.step is None:
                report.epoch = self.epoch_announced
            self.pace.follow(report, when)
        axis: Axis = "step" if report.step is not None else "epoch"
        step = report.epoch if report.step is None else report.step
        for name, value in report.values.items():
            if series := curves.find("log", self.task, name, "report" if step is None else axis):
                if axis == "epoch" and series.is_at(step) and series.attempt == self.attempt:
                    series.axis = "report"  # it comes several times an epoch
                curves.add(series, Point(series.place(step, self.attempt), value, when))

    def _glance(self, unfinished: bytes, when: float) -> None:
        report = parse(terminal.plain(unfinished[:LONGEST_LINE]))
        if report and report.kind is Kind.BAR and report.values:
            self._move_bar(report, when)
            self._check(report)

    def _check(self, report: Report) -> None:
        losses = [value for name, value in report.values.items() if TRAINING_LOSS.match(name)]
        self.has_trained |= bool(losses)
        if None in losses and self.diverged_in is None:
            self.diverged_in = self.pace.reached

    def _notice(self, data: bytes) -> None:
        if self.diverged_in is None and DIVERGED.search(data):
            self.diverged_in = self.pace.reached
        if self.offset < START_UP:
            self.gpu_in_use |= bool(GPU_IN_USE.search(data))
            self.no_gpu |= bool(NO_GPU.search(data))
            self.is_talkative |= bool(TALKATIVE.search(data))

    def _is_before_a_gap(self, log: Copy, data: bytes) -> bool:
        return any(gap.start == self.offset + len(data) for gap in log.gaps)


def _reports(data: bytes) -> Iterator[tuple[int, Report]]:
    """Each line's report, with the offset of its end. A bar's redraws count as lines."""
    for piece in PIECE.finditer(data) if PROMISING.search(data) else ():
        line = piece[0]
        # Each drawing of a bar but the last is backed over.
        if line.endswith(b"\b") or len(line) > LONGEST_LINE or not PROMISING.search(line):
            continue
        if report := parse(terminal.plain(line)):
            yield piece.end(), report
