"""Browsing and changing one's own files, by the real programs through real pipes."""

import io
import json
import os
import tarfile

import pytest

from jobs.errors import Forbidden, Invalid, NotFound
from jobs.files import uploads
from jobs.files.disk import Disk
from jobs.files.errors import Changed, Exists
from jobs.models import Job
from jobs.remote import disk as remote_disk
from jobs.results import fetching, pipe
from jobs.results.contents import text_contents
from tests.harness.machine import OLD_PYTHON, require

FILES = "/api/v1/clusters/falcon/files"


@pytest.fixture
def disk(cast, home):
    return Disk.of(cast.bob, cast.falcon)


def write(path, content=b"x"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def names(listing):
    return [item.name for item in listing.items]


def test_only_an_account_of_one_s_own_is_browsed(cast):
    assert Disk.of(cast.alice, cast.falcon).account.login == "alice"
    with pytest.raises(Forbidden, match="no account on falcon"):
        Disk.of(cast.root, cast.falcon)
    cast.falcon.accounts.create(user=None, login="everyone")
    for person in (cast.bob, cast.root):
        with pytest.raises(Forbidden, match="Everyone shares one account"):
            Disk.of(person, cast.falcon)
    cast.falcon.is_local = True
    assert Disk.of(cast.root, cast.falcon).account.login == "everyone"
    with pytest.raises(Forbidden):
        Disk.of(cast.bob, cast.falcon)
    cast.speech.clusters.clear()
    with pytest.raises(NotFound):
        Disk.of(cast.dave, cast.falcon)


def test_a_listing_has_folders_first_and_comes_in_pages(disk, home):
    for name in ("ckpt-10", "ckpt-9", "zoo/a"):
        write(home / name)
    (home / "to-zoo").symlink_to("zoo")
    (home / "broken").symlink_to("nowhere")
    found = disk.listing("~")
    assert (found.path, found.count) == (str(home), 5)
    assert [(item.name, item.kind, item.link) for item in found.items] == [
        ("to-zoo", "folder", "zoo"),
        ("zoo", "folder", ""),
        ("broken", "link", "nowhere"),
        ("ckpt-9", "file", ""),
        ("ckpt-10", "file", ""),
    ]
    assert names(disk.listing("", offset=3, limit=1)) == ["ckpt-9"]
    assert names(disk.listing("", search="CKPT")) == ["ckpt-9", "ckpt-10"]
    assert names(disk.listing("to-zoo/")) == ["a"]
    with pytest.raises(NotFound, match=f"no {home}/absent on falcon"):
        disk.listing("absent")


def test_every_name_can_be_read_renamed_and_deleted(cast, disk, home):
    odd = [b"caf\xe9", "caf\uf6e9".encode(), b"-rf", b"two\nlines", b"$(x) *", b"~x", b" ", b"%41"]
    for name in odd:
        write(home / os.fsdecode(name), name)
    api, items = cast.api(cast.bob), disk.listing("").items
    assert all(item.label.isprintable() for item in items)
    assert all(api.get(FILES, {"path": item.name}).status_code == 200 for item in items)
    assert sorted(disk.read(item.name).read() for item in items) == sorted(odd)
    for item in items:
        disk.delete(disk.rename(item.name, f"{item.name}.old"))
    assert not list(home.iterdir())
    with pytest.raises(Invalid, match="not text"):
        disk.listing("a\0b")


def test_places_come_from_the_login_s_variables_and_cannot_be_deleted(disk, home, tmp_path):
    scratch = write(tmp_path / "fast/bob/set.tar").parent
    write(home / ".bash_profile", f"export SCRATCH={scratch} WORK=/no/such".encode())
    write(home / ".ssh/authorized_keys")
    (home / "muster").mkdir()
    disk.account.home = str(home)
    found = {place.name: place.path for place in disk.places()}
    wanted = {"Home": str(home), "Scratch": str(scratch), "Run folders": f"{home}/muster"}
    assert wanted.items() <= found.items()
    assert "/no/such" not in found.values()
    for path in ("", "~/", "muster/..", "muster", ".ssh", scratch, scratch.parent, tmp_path):
        with pytest.raises(Invalid, match=r"It (is|holds) "):
            disk.delete(str(path))
        with pytest.raises(Invalid, match=r"It (is|holds) "):
            disk.rename(str(path), "elsewhere")
    assert (scratch / "set.tar").exists()


def test_the_folder_of_a_job_that_has_not_ended_is_spared(cast, disk, home):
    job, folder = cast.job(), write(home / "runs/m1/output/model").parents[1]
    Job.objects.update(run_folder=str(folder))
    with pytest.raises(Invalid, match=f"holds the run folder of job {job.pk}"):
        disk.delete("runs")
    Job.objects.update(state="succeeded")
    disk.delete("runs")
    assert not folder.exists()


def test_output_that_another_job_still_needs_is_spared(cast, disk, home):
    parent, child = cast.job(state="succeeded"), cast.job(cast.carol, state="waiting")
    write(home / "runs/m1/output/set/a"), write(home / "runs/m1/logs/a")
    Job.objects.filter(pk=parent.pk).update(run_folder=f"{home}/runs/m1")
    child.dependencies.create(parent=parent, uses_output=True)
    for path in ("runs", "runs/m1/output", "runs/m1/output/set/a"):
        with pytest.raises(Invalid, match=f"output of job {parent.pk}, which job {child.pk} still"):
            disk.delete(path)
    disk.delete("runs/m1/logs")
    Job.objects.update(state="succeeded")
    disk.delete("runs")
    assert not list(home.iterdir())


def test_a_delete_that_stops_part_way_says_where(home, monkeypatch):
    def refuse(name, **_):
        raise PermissionError(13, "Permission denied", name)

    kept, out = write(home / "set/locked/a"), io.BytesIO()
    needed = {"in_use": [], "being_read": [], "run_root": "", "variables": {}}
    with monkeypatch.context() as patch:
        patch.setattr(os, "unlink", refuse)
        remote_disk.serve({"action": "delete", "path": "set", **needed}, io.BytesIO(), out)
    reply = json.loads(out.getvalue())
    assert (reply["kind"], reply["path"]) == ("denied", str(kept))
    assert reply["message"].endswith("other files may be gone.")


def test_deleting_follows_no_link(disk, home):
    kept = write(home / "kept/data")
    write(home / "old/file")
    for link in ("link", "old/link"):
        (home / link).symlink_to(kept.parent)
    disk.delete("link/")
    disk.delete("old")
    assert sorted(home.rglob("*")) == [kept.parent, kept]


def test_renaming_replaces_nothing(disk, home):
    write(home / "a", b"a"), write(home / "b", b"b"), write(home / "full/c")
    assert disk.make_folder("empty") == f"{home}/empty"
    for path, to in [("a", "b"), ("full", "empty"), ("a", "empty"), ("full", "b")]:
        with pytest.raises(Exists, match=f"{home}/{to} already exists"):
            disk.rename(path, to)
    with pytest.raises(Invalid, match="into itself"):
        disk.rename("full", "full/inner")
    with pytest.raises(Exists):
        disk.make_folder("a")
    disk.rename("full", "empty/moved")
    left = {str(path.relative_to(home)) for path in home.rglob("*")}
    assert left == {"a", "b", "empty", "empty/moved", "empty/moved/c"}
    assert (home / "b").read_bytes() == b"b"


def test_a_job_s_file_of_secrets_is_never_served(disk, home):
    secrets = write(home / "runs/m1/attempts/1/secrets", b"hunter2")
    write(secrets.with_name("plan.json"))
    (home / "link").symlink_to(secrets)
    (home / "way").symlink_to(secrets.parent)
    assert names(disk.listing("way")) == ["plan.json"]
    for path in ("link", "way/secrets", str(secrets)):
        for get in (disk.read, disk.archive):
            with pytest.raises((Forbidden, Invalid), match="may hold a secret"):
                get(path)
    assert b"hunter2" not in disk.archive("~").read() + disk.archive("way").read()
    assert b"secrets" not in disk.tree("runs").read()
    for path in (secrets, *secrets.parents[:3]):
        with pytest.raises(Invalid, match="holds a job's secrets"):
            disk.rename(str(path), "plain")


def test_a_folder_comes_as_an_archive_or_as_a_tree(disk, home):
    write(home / "set/train/0.png", b"image")
    write(home / f"set/.1.png.{'0' * 16}.muster-part")
    with tarfile.open(fileobj=io.BytesIO(disk.archive("set").read())) as archive:
        assert archive.getnames() == ["set", "set/train", "set/train/0.png"]
    lines = [json.loads(line) for line in disk.tree("set").read().splitlines()]
    assert [line["kind"] for line in lines] == ["folder", "partial", "file"]
    assert lines[-1]["name"] == "train/0.png"


def test_a_range_is_never_taken_from_another_version(cast, disk, home):
    content = os.urandom(pipe.SHORT + 9)
    write(home / "model", content)
    assert disk.read("model").read() == content
    assert disk.read("model", -4).read() == content[-4:]
    api, (before,) = cast.api(cast.bob), disk.stat(["model"])
    resumed = {"Range": "bytes=5-", "If-Range": f'"{before.version}"'}
    assert api.get(FILES, {"path": "model"}, headers=resumed).status_code == 206
    write(home / "model", b"another model")
    assert api.get(FILES, {"path": "model"}, headers=resumed).status_code == 200
    with pytest.raises(Changed):
        disk.read("model", 5, version=before.version)
    os.mkfifo(home / "fifo")
    with pytest.raises(Invalid, match="not a file"):
        disk.read("fifo")


def test_stat_and_space_say_what_is_there(cast, disk, home):
    write(home / "data/set.tar", b"12345")
    file, missing = disk.stat(["data/set.tar", "data/no/such"])
    assert (file.kind, file.size, file.readable) == ("file", 5, True)
    assert (missing.kind, missing.nearest, missing.writable) == ("missing", f"{home}/data", True)
    space = cast.api(cast.bob).get(f"{FILES}/space", {"path": "data/no"}).json()
    assert 0 < space["free"] <= space["total"]
    assert "quota" in space["note"]


def test_the_program_runs_on_python_3_6_with_no_locale(disk, home, monkeypatch):
    require(OLD_PYTHON)
    connection = fetching._connect(0)
    monkeypatch.setattr(connection, "python", OLD_PYTHON)
    monkeypatch.setattr(connection, "_prelude", "export LC_ALL=C\n")
    uploads.begin(disk, uploads.Upload.of("données/\uf6e9", 4, None), text_contents("four"))
    assert (home / "données" / os.fsdecode(b"\xe9")).read_text() == "four"
    assert names(disk.listing("données")) == ["\uf6e9"]
    assert b"four" in disk.archive(disk.rename("données", "模型")).read()
    disk.delete("模型")
    assert not list(home.iterdir())
