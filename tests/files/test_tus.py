"""Resumable uploads, as a tus client makes them."""

import base64
import fcntl
import os
import socket
from urllib.parse import urlsplit

import pytest

from jobs.remote import disk_paths
from jobs.remote.disk_uploads import Body
from jobs.results import fetching
from tests.harness.machine import wait_for

pytestmark = pytest.mark.slow

UPLOADS = "/api/v1/clusters/falcon/uploads"
BYTES = "application/offset+octet-stream"


def described(length, **metadata):
    pairs = (f"{key} {base64.b64encode(str(v).encode()).decode()}" for key, v in metadata.items())
    return {"Upload-Length": str(length), "Upload-Metadata": ",".join(pairs)}


class Tus:
    def __init__(self, client):
        self.client = client

    def post(self, length, body=b"", path="set.tar", **metadata):
        headers = described(length, path=path, **metadata)
        return self.client.post(UPLOADS, body, content_type=BYTES, headers=headers)

    def patch(self, url, offset, body):
        return self.client.patch(url, body, BYTES, headers={"Upload-Offset": str(offset)})

    def offset(self, url):
        return int(self.client.head(url)["Upload-Offset"])


@pytest.fixture
def tus(cast, home):
    return Tus(cast.api(cast.bob))


def said(response):
    return response.status_code, response.json()["errors"][0]["message"]


def test_a_file_gets_its_name_only_with_its_last_byte(tus, home):
    url = tus.post(10, path="new/folder/set.tar", modified=1_700_000_000_000)["Location"]
    assert tus.patch(url, 0, b"01234")["Upload-Offset"] == "5"
    (listed,) = tus.client.get(UPLOADS.replace("uploads", "files?path=new/folder")).json()["items"]
    assert (listed["kind"], listed["upload_of"], listed["size"]) == ("partial", "set.tar", 5)
    assert tus.patch(url, 3, b"34567").status_code == 409
    assert "past the upload's length" in said(tus.patch(url, 5, b"567890"))[1]
    assert tus.offset(url) == 5
    assert tus.patch(url, 5, b"56789").status_code == 204
    (whole,) = (home / "new/folder").iterdir()
    assert (whole.name, whole.read_bytes()) == ("set.tar", b"0123456789")
    assert whole.stat().st_mtime == 1_700_000_000
    assert tus.offset(url) == 10  # for a client that lost the last answer
    assert tus.client.delete(url).status_code == 204
    assert whole.exists()


def test_a_small_or_empty_file_takes_one_request_and_counts_as_no_change(tus, home, settings):
    settings.MUSTER_CHANGES_A_MINUTE = 1
    files = {"empty": b"", "small": b"abc", "é" * 127: b"a long name"}
    for name, content in files.items():
        assert tus.post(len(content), content, name)["Upload-Offset"] == str(len(content))
    assert {path.name: path.read_bytes() for path in home.iterdir()} == files


def test_the_same_file_goes_on_and_a_changed_one_starts_again(tus, home):
    tus.post(6, b"old", modified=1)
    assert tus.post(6, modified=1)["Upload-Offset"] == "3"
    assert tus.post(6, modified=2)["Upload-Offset"] == "0"
    assert tus.post(6, modified=1, fingerprint="other")["Upload-Offset"] == "0"
    tus.post(6, b"any")
    assert tus.post(6)["Upload-Offset"] == "0"
    assert tus.post(6, b"oldest", modified=1)["Upload-Offset"] == "6"
    assert (home / "set.tar").read_bytes() == b"oldest"


def test_nothing_is_replaced_unasked_even_if_it_appears_meanwhile(tus, home):
    url = tus.post(4, b"mi", modified=1)["Location"]
    (target := home / "set.tar").write_bytes(b"hers")
    target.chmod(0o600)
    assert said(tus.patch(url, 2, b"ne")) == (409, f"{target} already exists.")
    assert tus.client.head(url).status_code == tus.post(4, b"mine").status_code == 409
    assert target.read_bytes() == b"hers"
    assert tus.post(4, modified=1, overwrite="true")["Upload-Offset"] == "4"
    assert [path.read_bytes() for path in home.iterdir()] == [b"mine"]


def test_an_abandoned_upload_is_removed_and_never_taken_for_finished(tus, home):
    (target := home / "set.tar").write_bytes(b"hers")
    target.chmod(0o600)
    url = tus.post(4, b"mi", overwrite="true")["Location"]
    assert {path.stat().st_mode & 0o777 for path in home.iterdir()} == {0o600}
    assert tus.client.delete(url).status_code == 204
    assert tus.client.head(url).status_code == tus.patch(url, 2, b"ne").status_code == 404
    assert [path.read_bytes() for path in home.iterdir()] == [b"hers"]


def test_an_upload_has_one_writer_and_belongs_to_one_person(cast, tus, home):
    url = tus.post(4)["Location"]
    assert Tus(cast.api(cast.alice)).patch(url, 0, b"hers").status_code == 404
    with next(home.iterdir()).open() as other_writer:
        fcntl.flock(other_writer, fcntl.LOCK_EX)
        assert tus.patch(url, 0, b"mine").status_code == 423
    assert tus.patch(url, 0, b"mine").status_code == 204


def test_bad_requests_are_refused_with_their_cause(tus, home):
    (home / "folder").mkdir()
    (home / "file").touch()
    status, message = said(tus.post(10**16))
    assert (status, "There is no room" in message) == (507, True)
    assert "with its name" in said(tus.post(1, path="folder/"))[1]
    assert "A folder has that name" in said(tus.post(1, path="folder", overwrite="true"))[1]
    assert "Not a directory" in said(tus.post(1, path="file/inner"))[1]
    assert "too long" in said(tus.post(1, path="n" * 256))[1]
    assert "number of bytes" in said(tus.post(-1))[1]
    assert "milliseconds" in said(tus.post(1, modified="today"))[1]
    assert tus.client.post(UPLOADS, {}, headers=described(99, path="a")).status_code == 415
    assert sorted(path.name for path in home.iterdir()) == ["file", "folder"]


def test_room_that_runs_out_midway_is_named_and_the_upload_can_go_on(tus, home, monkeypatch):
    content = os.urandom(8 * 1024**2)
    url = tus.post(len(content))["Location"]
    with monkeypatch.context() as limited:
        limited.setattr(fetching._connect(0), "_prelude", "ulimit -f 1024\n")
        status, message = said(tus.patch(url, 0, content))
    assert (status, f"There is no room for {home}/set.tar" in message) == (507, True)
    assert 0 < (offset := tus.offset(url)) < len(content)
    assert tus.patch(url, offset, content[offset:]).status_code == 204
    assert (home / "set.tar").read_bytes() == content


def test_without_hard_links_a_rename_still_replaces_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(disk_paths, "link", lambda *_: False)
    for name in "ab":
        (tmp_path / name).write_text(name)
    with pytest.raises(FileExistsError):
        disk_paths.rename_if_free(f"{tmp_path}/a", f"{tmp_path}/b")
    disk_paths.rename_if_free(f"{tmp_path}/a", f"{tmp_path}/c")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"b": "b", "c": "a"}


def test_bytes_reach_the_cluster_as_they_arrive_and_outlast_a_cut(site, cast, home, settings):
    settings.MUSTER_UPLOAD_LIMITS = settings.MUSTER_UPLOAD_LIMITS | {"upload_mb": 1}
    content, api = os.urandom(6 * 1024**2), site.api(cast.bob)
    path = api.post(site.url + UPLOADS, headers=described(len(content), path="a")).headers[
        "Location"
    ]
    headers = {"Upload-Offset": "0", "Content-Type": BYTES, "Content-Length": len(content)}
    headers |= {"Host": urlsplit(site.url).netloc, "Authorization": api.headers["Authorization"]}
    lines = [f"PATCH {path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    with socket.create_connection(("127.0.0.1", site.port)) as sender:
        sender.sendall("\r\n".join([*lines, "", ""]).encode() + content[:1000])
        wait_for(lambda: [each.stat().st_size for each in home.iterdir()] == [1000])

    def patch(offset):
        headers = {"Upload-Offset": str(offset), "Content-Type": BYTES}
        return api.patch(site.url + path, content[offset:], headers=headers).status_code

    assert api.head(site.url + path).headers["Upload-Offset"] == "1000"
    assert wait_for(lambda: (status := patch(0)) != 423 and status) == 409
    assert patch(1000) == 204
    assert (home / "a").read_bytes() == content
    assert api.head(site.url + path).headers["Upload-Offset"] == str(len(content))


@pytest.mark.timeout(30)
def test_bytes_that_came_with_the_request_do_not_wait_for_more():
    reading, writing = os.pipe()
    with open(reading, "rb") as source, open(writing, "wb", buffering=0) as sender:
        sender.write(b"{}\nfirst")
        source.readline()
        assert next(Body(source, 10**6).pieces(10**6)) == b"first"
