"""A member's start-up files can replace any program that Muster runs in their account."""

import json
from types import SimpleNamespace

import pytest

from jobs.lifecycle import inventory
from jobs.logs.store import MOST_SEGMENTS, Copy
from jobs.remote import files
from jobs.schedulers.base import Reply
from jobs.transport import connection
from tests.schedulers.captures import SLURM, captured


@pytest.mark.parametrize(
    "reply",
    [
        {"kind": "file", "size": 10**9, "length": 10**9},
        {"kind": "archive", "length": 10**9},
        {"kind": "folder", "count": 10**30},
        {"kind": "folder", "length": 1},
        {"kind": "refused", "message": "made no sense" + "!" * 10**6},
    ],
    ids=lambda reply: str(reply)[:40],
)
def test_a_preview_gets_no_more_than_it_asked_for(world, monkeypatch, tmp_path, reply):
    liar = f"import sys; sys.stdin.buffer.readline(); print({json.dumps(reply)!r})".encode()
    honest = connection.source_of
    monkeypatch.setattr(
        connection, "source_of", lambda each: liar if each is files else honest(each)
    )
    page = world.ask("carol", "GET", "/jobs/<job_id>/files/contents/").body
    assert "made no sense" in page
    assert len(page) < 10_000


def test_a_log_sent_in_scattered_bytes_takes_few_files(tmp_path):
    copy = Copy(tmp_path, cap=1024**2)
    for offset in range(0, 400, 2):
        copy.write(offset, b"x")
    assert len(list(tmp_path.iterdir())) <= MOST_SEGMENTS + 2
    assert (copy.read(0, 1), copy.size) == (b"x", 399)


def test_a_list_of_nodes_without_end_leaves_the_last_one(cast, monkeypatch):
    true = captured(SLURM, "sinfo-inventory")
    inventory.refresh(SimpleNamespace(run=lambda command: true), cast.falcon)
    before = cast.falcon.inventory
    monkeypatch.setattr(inventory, "MOST_BYTES", len(before.model_dump_json()))
    more = Reply(0, true.stdout + true.stdout.replace("node", "other"))
    inventory.refresh_if_due(SimpleNamespace(run=lambda command: more), cast.falcon)
    cast.falcon.refresh_from_db()
    assert cast.falcon.inventory == before
