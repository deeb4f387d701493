"""How far one task has come, and how fast it goes."""

from dataclasses import dataclass
from typing import NamedTuple

from jobs.frameworks.progress import Report


class Mark(NamedTuple):
    # In epochs, or in steps where the script has no epochs.
    done: float
    time: float


@dataclass
class Pace:
    epoch: int | None = None
    epochs: int | None = None
    step: int | None = None
    steps: int | None = None
    # The script numbers its epochs from 0.
    from_zero: bool = False
    first: Mark | None = None
    # The first sign of real work. Tracing and compiling make whatever comes before it slow.
    warm: Mark | None = None
    latest: Mark | None = None

    @property
    def total(self) -> int | None:
        return self.epochs if self.epoch is not None else self.steps

    @property
    def fraction(self) -> float | None:
        return min(self.latest.done / self.total, 1) if self.latest and self.total else None

    @property
    def measured_seconds(self) -> float:
        return self.latest.time - self.warm.time if self.latest and self.warm else 0

    @property
    def finishes_at(self) -> float | None:
        start = self.warm if self.measured_seconds > 0 else self.first
        if not (start and self.latest and self.total) or self.latest.done <= start.done:
            return None
        each = max(self.latest.time - start.time, 0) / (self.latest.done - start.done)
        return self.latest.time + each * max(self.total - self.latest.done, 0)

    @property
    def reached(self) -> str:
        if self.epoch is not None:
            return f"epoch {self.epoch:,}" + (f" of {self.epochs:,}" if self.epochs else "")
        if self.step is not None:
            return f"step {self.step:,}" + (f" of {self.steps:,}" if self.steps else "")
        return ""

    def follow(self, report: Report, time: float) -> None:
        if report.epoch is not None:
            self.from_zero |= report.epoch == 0
            if self.epoch is None:
                self.first = self.warm = self.latest = None
            self.epoch, self.epochs = report.epoch + self.from_zero, report.epochs or self.epochs
        if report.epoch is not None or report.step is not None:
            self.step, self.steps = report.step, report.steps
        if (done := self._done(report)) is not None:
            self._mark(Mark(done, time))

    def _done(self, report: Report) -> float | None:
        if self.epoch is None:
            return report.step
        if report.step is not None and report.steps:
            return self.epoch - 1 + min(report.step / report.steps, 1)
        if report.step is None and report.values and (report.epoch is not None or report.complete):
            return self.epoch
        return self.epoch - 1 if report.epoch is not None and not report.step else None

    def _mark(self, mark: Mark) -> None:
        if self.latest and mark.done == self.latest.done:
            return
        # A step back of over an epoch's length is a second call of fit.
        if not self.latest or mark.done < self.latest.done - (self.epoch is not None):
            self.first, self.warm = mark, None
        elif mark.done < self.latest.done:
            return
        elif not self.warm:
            self.warm = mark
        self.latest = mark
