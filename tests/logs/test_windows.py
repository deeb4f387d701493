import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.logs.rows import BLOCK, RowEnd
from jobs.logs.store import AttemptLogs, Copy
from jobs.logs.timeline import RECORD, Timeline
from jobs.logs.windows import MOST_ROWS, Reader

NAMES = ["chief-0", "worker-0"]


@pytest.fixture
def logs(tmp_path):
    return AttemptLogs(tmp_path, cap=10**9)


def say(logs, name, data, at):
    log, times = logs.log(name), logs.times(name)
    times.write(times.size, RECORD.pack(log.size, at))
    log.write(log.size, data)


def count_in_turns(logs, upto, skew=0):
    for side, name in enumerate(NAMES):
        numbers = range(side, upto, 2)
        logs.log(name).write(0, b"".join(b"%06d\n" % number for number in numbers))
        records = (RECORD.pack(7 * i, 1000 + n + side * skew) for i, n in enumerate(numbers))
        logs.times(name).write(0, b"".join(records))


def texts(window):
    return [line.row.text for line in window.lines]


def paged_on(reader):
    found = texts(window := reader.first())
    while not window.exhausted:
        found += texts(window := reader.after(window.end))
    return found


def paged_back(reader):
    found = texts(window := reader.last())
    while any(window.start):
        found = texts(window := reader.before(window.start)) + found
    return found


def test_tasks_are_merged_in_time_order_in_both_directions(logs):
    count_in_turns(logs, 700)
    reader = Reader(logs, NAMES)
    assert paged_on(reader) == paged_back(reader) == [f"{n:06d}" for n in range(700)]
    assert len(reader.last().lines) == MOST_ROWS


def test_a_node_with_a_wrong_clock_loses_no_line(logs):
    count_in_turns(logs, 700, skew=-300)
    assert sorted(paged_back(Reader(logs, NAMES))) == [f"{n:06d}" for n in range(700)]


def test_a_link_opens_amid_what_the_others_said_at_the_time(logs):
    count_in_turns(logs, 2000)
    shown = [int(text) for text in texts(Reader(logs, NAMES).around(1, 7 * 500 + 3))]
    assert shown == list(range(1001 - MOST_ROWS, 1002 + MOST_ROWS))


def test_an_unfinished_line_comes_again_until_it_ends(logs):
    reader = Reader(logs, NAMES)
    say(logs, "chief-0", b"Epoch 1\n1/3", at=10)
    assert texts(window := reader.last()) == ["Epoch 1", "1/3"]
    say(logs, "chief-0", b"\r3/3\n", at=11)
    assert texts(window := reader.after(window.end)) == ["3/3"]
    assert texts(reader.after(window.end)) == []


def test_output_that_nobody_timed_is_placed_by_its_arrival(logs):
    say(logs, "chief-0", b"training\n", at=10)
    logs.log("scheduler").write(0, b"CANCELLED DUE TO TIME LIMIT\n")
    lines = Reader(logs, ["scheduler", "chief-0"]).last().lines
    assert [(line.log, line.time) for line in lines] == [(1, 10), (0, None)]


def test_search_finds_what_a_reader_would_see_anywhere_in_the_log(logs):
    filler = b"nothing to see in this line of the log, nor in the many that follow it\n" * 4000
    say(logs, "chief-0", b"Bad \x1b[1mCAF\xc3\x89\x1b[0m\n" + filler, at=10)
    say(logs, "worker-0", filler + "bad café\rdrawn over\nbad café again\n".encode(), at=11)
    say(logs, "chief-0", filler + "unfinished bad café".encode(), at=12)
    reader = Reader(logs, NAMES, query="BAD café")
    expected = ["Bad CAFÉ", "bad café again", "unfinished bad café"]
    assert paged_on(reader) == paged_back(reader) == expected


def test_search_finds_a_word_that_a_long_line_is_cut_through(logs):
    say(logs, "chief-0", b"x" * (BLOCK - 3) + b"needle" + b"x" * 30 * BLOCK, at=10)
    assert [text[-4:] for text in paged_back(Reader(logs, NAMES, query="needle"))] == ["xnee"]


def test_search_keeps_watching_an_unfinished_line(logs):
    reader = Reader(logs, NAMES, query="loss: nan")
    say(logs, "chief-0", b"fine\nloss: n", at=10)
    assert texts(window := reader.first()) == []
    say(logs, "chief-0", b"an\n", at=11)
    assert texts(reader.after(window.end)) == ["loss: nan"]


@pytest.mark.parametrize("query", ["", "start"])
def test_a_two_gigabyte_log_shows_its_ends_and_what_is_missing(logs, query):
    logs.log("chief-0").write(0, b"the start\n")
    logs.log("chief-0").write(2 * 1024**3, b"restart\n")
    reader = Reader(logs, ["chief-0"], query)
    assert paged_on(reader) == paged_back(reader) == ["the start", "", "restart"]
    assert reader.last().lines[1].row.ending is RowEnd.GAP


@pytest.mark.parametrize("piece", [b"a line of text\n", b"x", b"\r1/9 - loss: 0.5"])
def test_opening_a_large_log_reads_little_of_it(logs, monkeypatch, piece):
    say(logs, "chief-0", piece * (20_000_000 // len(piece)) + b"the end", at=10)
    lengths, read = [], Copy.read
    monkeypatch.setattr(Copy, "read", lambda *a: lengths.append(a[2] - a[1]) or read(*a))
    assert texts(Reader(logs, NAMES).last())[-1].endswith("the end")
    assert sum(lengths) < 2_000_000


def test_times_are_still_found_past_a_gap_that_splits_a_record(logs):
    records = b"".join(RECORD.pack(10 * n, 1000 + n) for n in range(2000))
    times = logs.times("chief-0")
    times.write(0, records[:100])
    times.write(20_003, records[20_003:-5])
    timeline = Timeline(times)
    assert [timeline.time_at(offset) for offset in (19_985, 15, 15_000)] == [2998, 1001, 2500]
    assert (timeline.offset_at(2500), timeline.offset_at(9999)) == (15_000, None)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 2**64 - 1) | st.integers(0, 9), st.floats())))
def test_forged_times_lose_no_line(tmp_path_factory, records):
    logs = AttemptLogs(tmp_path_factory.mktemp("logs"), cap=10**6)
    logs.log("chief-0").write(0, b"a\nb\nc\n")
    logs.times("chief-0").write(0, b"".join(RECORD.pack(*record) for record in records))
    say(logs, "worker-0", b"d\n", at=10)
    reader = Reader(logs, NAMES)
    for window in (reader.first(), reader.last(), reader.around(1, 0)):
        assert sorted(texts(window)) == ["a", "b", "c", "d"]
