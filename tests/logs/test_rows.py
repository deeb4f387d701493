from itertools import islice

from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.logs.rows import BLOCK, RowEnd, backwards, forwards, row_start
from jobs.logs.store import Copy

PIECES = st.tuples(
    st.sampled_from([b"x", "━".encode(), b"\rstep 1/9", b"a short line of text" * 9 + b"\n"]),
    st.sampled_from([1, 2, 100, BLOCK - 1, BLOCK, 3 * BLOCK]),
).map(lambda piece: piece[0] * max(piece[1] // len(piece[0]), 1))
TEXTS = st.lists(PIECES | st.just(b"\n"), max_size=6).map(b"".join)


def copy_of(folder, data):
    copy = Copy(folder, cap=10**9)
    copy.write(0, data)
    return copy


@settings(derandomize=True, max_examples=60, deadline=None)
@given(TEXTS, st.sampled_from([0, 5, 10**6]), TEXTS)
def test_readers_agree_on_the_rows_wherever_they_start(tmp_path_factory, head, gap, tail):
    copy = copy_of(tmp_path_factory.mktemp("copy"), head)
    copy.write(len(head) + gap, tail)
    rows = list(forwards(copy))
    assert b"".join(row.data for row in rows) == head + tail
    assert all(len(row.data) <= 2 * BLOCK and "�" not in row.text for row in rows)
    assert list(backwards(copy, copy.size)) == rows[::-1]
    for row in rows[:: len(rows) // 8 + 1]:
        assert row_start(copy, row.start) == row_start(copy, row.end - 1) == row.start


def test_a_progress_bar_of_any_length_is_one_visible_row(tmp_path):
    epoch = b"".join(b"\r%d/20000 - loss: 0.5" % step for step in range(1, 20001))
    rows = forwards(copy_of(tmp_path, b"Epoch 1\n" + epoch + b"\n"))
    assert [row.text for row in rows if row.ending is not RowEnd.REDRAWN] == [
        "Epoch 1",
        "20000/20000 - loss: 0.5",
    ]


def test_the_end_of_a_huge_line_is_read_without_the_rest(tmp_path, monkeypatch):
    copy = copy_of(tmp_path, b"x" * 5_000_000 + b"the end")
    lengths, read = [], copy.read
    monkeypatch.setattr(copy, "read", lambda a, b: lengths.append(b - a) or read(a, b))
    (last,) = islice(backwards(copy, copy.size), 1)
    assert (last.text[-7:], last.ending) == ("the end", RowEnd.OPEN)
    assert sum(lengths) < 100_000
