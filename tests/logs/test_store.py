import resource
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.logs.store import AttemptLogs, Copy

ORIGINAL = bytes(range(251)) * 20


def test_bytes_sent_twice_are_kept_once(tmp_path):
    copy = Copy(tmp_path / "a", cap=1000)
    copy.write(0, b"hello ")
    copy.write(0, b"hello ")
    copy.write(3, b"lo world")
    assert (copy.read(0, 99), copy.size, copy.gaps) == (b"hello world", 11, [])


def test_two_writers_of_the_same_bytes_keep_each_once(tmp_path):
    first, second = (Copy(tmp_path / "a", cap=800) for _ in range(2))
    for start in range(0, 700, 35):
        first.write(start, ORIGINAL[start : start + 35])
        second.write(start, ORIGINAL[start : start + 70])
    assert (first.read(0, 999), first.held) == (ORIGINAL[:735], [(0, 735)])


def test_a_copy_that_is_deleted_under_its_writer_has_a_gap_and_no_zeros(tmp_path):
    copy = Copy(tmp_path / "a", cap=1000)
    copy.write(0, b"start")
    shutil.rmtree(copy.folder)
    copy.write(5, b"end")
    assert (copy.gaps, copy.read(5, 99)) == ([(0, 5)], b"end")


def test_a_jump_leaves_a_gap_that_reads_stop_at(tmp_path):
    copy = Copy(tmp_path / "a", cap=1000)
    copy.write(0, b"start")
    copy.write(5000, b"end")
    assert (copy.size, copy.gaps) == (5003, [(5, 5000)])
    assert [copy.read(start, 6000) for start in (0, 7, 5001)] == [b"start", b"", b"nd"]


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 900)), max_size=12))
def test_past_the_cap_the_start_and_the_end_are_kept(tmp_path_factory, pieces):
    copy = Copy(tmp_path_factory.mktemp("copy"), cap=800)
    for repeated, length in pieces:
        start = max(copy.size - repeated, 0)
        copy.write(start, ORIGINAL[start : start + length])
    size = copy.size
    assert sum(stretch.length for stretch in copy.held) <= 800
    assert copy.read(0, 200) == ORIGINAL[: min(size, 200)]
    assert copy.read(max(size - 400, 0), size) == ORIGINAL[max(size - 400, 0) : size]
    assert bool(copy.gaps) == (size > 800)


def test_a_write_cut_short_by_a_full_disk_goes_on_where_it_stopped(tmp_path):
    copy = Copy(tmp_path / "a", cap=10**6)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            copy.write(0, ORIGINAL)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert copy.size == 1000
    copy.write(0, ORIGINAL)
    assert copy.read(0, 10**6) == ORIGINAL


def test_an_attempt_lists_its_logs_and_how_far_each_has_come(tmp_path):
    logs = AttemptLogs(tmp_path / "1", cap=1000)
    assert (logs.names(), logs.offsets()) == ([], {})
    for name in ("scheduler", "worker-10", "launcher-0", "worker-2", "chief-0"):
        logs.log(name).write(0, b"x")
    logs.times("chief-0").write(0, bytes(16))
    assert logs.names() == ["chief-0", "worker-2", "worker-10", "launcher-0", "scheduler"]
    assert logs.offsets()["chief-0.times"] == 16


@pytest.mark.parametrize("filename", ["../a.log", "/a.log", "a.log\n", "worker-0", ""])
def test_only_the_names_of_logs_are_accepted(tmp_path, filename):
    with pytest.raises(ValueError, match="not the name of a log"):
        AttemptLogs(tmp_path, cap=1000).copy(filename)
