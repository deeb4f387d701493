"""No reply makes a parser raise anything else, or return what a database would not store."""

from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.schedulers import SCHEDULERS, detect
from jobs.schedulers.base import Phase, Refused, Reply, SchedulerUnavailable, Status
from tests.schedulers.captures import OPENPBS, SGE, SLURM, TORQUE, captured, exit_statuses

PRODUCTS = {"slurm": SLURM, "sge": SGE, "torque": TORQUE, "pbspro": OPENPBS}
DIRECT_REPLIES = [
    Reply(0, '{"name": "lab", "cpus": 8, "gpus": 2, "gpu_types": ["A100"]}'),
    Reply(
        0,
        '{"jobs": [{"id": 1, "name": "a", "phase": "running", "reason": "", "gpus": 1, '
        '"started": 1798173129, "ended": null}]}',
    ),
]
POISON = ["", "\0", "\\u0000", "\ud800", "9" * 5000, "²", "٣", "-1", "1e999", "nan", "\n", "|", "<"]
WAITING = [Status("2", Phase.QUEUED), Status("4", Phase.STUCK)]


def genuine_replies(key):
    if key == "direct":
        return DIRECT_REPLIES
    replies = [captured(PRODUCTS[key], name) for name in exit_statuses(PRODUCTS[key])]
    start = "Selected:\n" if key in ("torque", "pbspro") else ""
    return [replace(reply, stdout=start + reply.stdout) for reply in replies]


@st.composite
def damaged(draw, replies):
    reply, chance = draw(st.sampled_from(replies)), draw(st.randoms(use_true_random=True))
    text = reply.stdout
    for _ in range(chance.randint(1, 4)):
        piece = chance.choice([*POISON, draw(st.text(max_size=5))])
        start = chance.randint(0, len(text))
        end = start + chance.choice([0, 1, 2, 9, 400])
        # One place, or every place that has the same text, such as each 0.
        everywhere = text[start:end] and len(text) < 20_000 and chance.random() < 0.5
        text = (
            text.replace(text[start:end], piece, 20)
            if everywhere
            else text[:start] + piece + text[end:]
        )
    return replace(reply, stdout=text)


def answers(scheduler, reply):
    parsers = [
        scheduler.parse_submit,
        scheduler.parse_status,
        scheduler.parse_history,
        scheduler.parse_inventory,
        lambda reply: scheduler.parse_reasons(reply, WAITING),
        detect.parse,
    ]
    for parse in parsers:
        with suppress(SchedulerUnavailable, Refused):
            yield parse(reply)


@pytest.mark.parametrize("key", SCHEDULERS)
def test_a_damaged_reply_is_read_or_refused(key):
    scheduler = SCHEDULERS[key]()
    noise = st.builds(Reply, st.integers(-1, 255), st.text(), st.text())

    @settings(max_examples=150, derandomize=True, database=None, deadline=None)
    @given(damaged(genuine_replies(key)) | noise)
    def check(reply):
        for answer in answers(scheduler, reply):
            assert "\\x00" not in repr(answer)
            assert "\\ud800" not in repr(answer)

    check()
