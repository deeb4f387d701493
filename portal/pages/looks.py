"""How each state of a job or a task is shown. An icon and a word go with every colour."""

from typing import NamedTuple


class Look(NamedTuple):
    label: str
    tone: str
    icon: str


LOOKS = {
    "waiting": Look("Waiting", "neutral", "paused"),
    "submitting": Look("Submitting", "warn", "upload"),
    "queued": Look("Queued", "warn", "clock"),
    "pending": Look("Not started", "neutral", "pending"),
    "running": Look("Running", "busy", "running"),
    "succeeded": Look("Succeeded", "ok", "succeeded"),
    "failed": Look("Failed", "bad", "failed"),
    "timed_out": Look("Timed out", "bad", "hourglass"),
    "cancelled": Look("Cancelled", "neutral", "cancelled"),
    "stopped": Look("Stopped", "neutral", "stopped"),
    "lost": Look("Lost", "bad", "question"),
}


def look_of(state: str) -> Look:
    return LOOKS.get(state) or Look(state.replace("_", " ").capitalize(), "neutral", "pending")
