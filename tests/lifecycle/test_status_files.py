import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.lifecycle import status_files

NOW = 1_800_000_000
FIELDS = sorted({name for kind in status_files.KINDS.values() for name in kind.model_fields})
VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(st.characters()) | st.just(NOW),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=4,
)


@pytest.mark.parametrize(
    "content",
    [b"", b"{", b"[]", b'{"time": NaN}', b'{"time": 1e300}', b"[" * 60_000, b"\xff\xfe"],
    ids=lambda content: repr(content[:16]),
)
def test_a_malformed_record_counts_as_not_there(content):
    assert status_files.read("started", content) is None


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.sampled_from(sorted(status_files.KINDS)), st.dictionaries(st.sampled_from(FIELDS), VALUES)
)
def test_whatever_is_accepted_can_be_stored_by_postgresql(kind, fields):
    good = {"time": NOW, "host": "node1", "state": "running", "outcome": "failed"}
    record = status_files.read(kind, json.dumps(good | fields).encode())
    assert (
        "\\u0000" not in json.dumps(record, allow_nan=False, ensure_ascii=False).encode().decode()
    )
