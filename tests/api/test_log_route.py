import pytest
from asgiref.sync import async_to_sync

from tests.harness.site import begin_again, write_log

RAW = b"0123\r\x1b[1m\xff<script>\n"


@async_to_sync
async def body(response):
    return b"".join([piece async for piece in response])


@pytest.fixture
def job(cast):
    job = cast.job()
    write_log(job, "worker-0", RAW)
    return job


@pytest.fixture
def get(cast, job):
    client = cast.api(cast.carol)
    return lambda path, **headers: client.get(f"/api/v1/jobs/{job.pk}/{path}", headers=headers)


def test_a_log_is_served_byte_for_byte_and_cannot_run_as_a_page(get):
    response = get("logs/worker-0")
    assert (body(response), response["Content-Length"]) == (RAW, str(len(RAW)))
    assert response["Content-Type"].startswith("text/plain")
    assert "sandbox" in response["Content-Security-Policy"]
    assert body(get("logs/launcher-0")) == b""


@pytest.mark.parametrize(
    ("asked", "given", "data"),
    [
        ("1-2", "1-2", b"12"),
        ("17-", "17-18", b">\n"),
        ("-1", "18-18", b"\n"),
        ("0-99", "0-18", RAW),
    ],
)
def test_a_range_gives_those_bytes(get, asked, given, data):
    response = get("logs/worker-0", Range=f"bytes={asked}")
    assert (response.status_code, response["Content-Range"]) == (206, f"bytes {given}/19")
    assert body(response) == data


def test_a_range_past_the_end_is_refused_and_a_malformed_one_ignored(get):
    for asked in ("bytes=19-", "bytes=-0"):
        response = get("logs/worker-0", Range=asked)
        assert (response.status_code, response["Content-Range"]) == (416, "bytes */19")
    for asked in ("bytes=5-2", "bytes=-", "lines=1-2", "bytes=0-1,3-4"):
        assert body(get("logs/worker-0", Range=asked)) == RAW


def test_earlier_attempts_are_kept(job, get):
    begin_again(job)
    write_log(job, "worker-0", "again")
    assert [body(get(f"logs/worker-0{query}")) for query in ("", "?attempt=1")] == [b"again", RAW]


def test_what_a_capped_copy_holds_is_served_without_the_cluster(job, get):
    job.attempt.logs.log("worker-0").write(5019, b"the end")
    assert body(get("logs/worker-0", Range="bytes=-3")) == b"end"
    note = b"\n[Muster did not keep the next 5,000 bytes.]\n"
    assert body(get("logs/worker-0?kept=true")) == RAW + note + b"the end"
    assert "kept only this log's start and end" in get("logs/worker-0").text


def test_bad_requests_get_clear_refusals(cast, job, get):
    assert [get(path).status_code for path in ("logs/ps-0", "logs/worker-0?attempt=2")] == [404] * 2
    assert cast.api(cast.dave).get(f"/api/v1/jobs/{job.pk}/stream").status_code == 404
    for event_id in ("nonsense", "1.0", "1.0.0.-1"):
        refusal = get("stream", **{"Last-Event-ID": event_id})
        assert (refusal.status_code, refusal.json()["errors"][0]["field"]) == (422, "Last-Event-ID")
