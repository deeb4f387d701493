import errno
import gzip
import io
import os
import random
import tarfile
import zipfile

import pytest

from jobs.remote import operation, unpacker
from tests.uploads.samples import tarred, zipped

NOISE = random.Random(0).randbytes(50_000)
FILES = {"train/é.txt": b"one", "test/b.bin": NOISE}
TAR = tarred(FILES, "")


def unpack(node, name, data, **order):
    (node.home / "data").mkdir(exist_ok=True)
    (node.home / "data" / name).write_bytes(data)
    done = node.do("unpack", path=f"~/data/{name}", **order)
    (node.home / "data" / name).unlink()
    return done


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0xFF]) + data[at + 1 :]


def test_each_format_is_unpacked_to_a_folder_of_its_name(node):
    archives = {"a.tgz": "gz", "b.tar.bz2": "bz2", "c.tar.xz": "xz", "d.tar": ""}
    for name, compression in archives.items():
        assert unpack(node, name, tarred(FILES, compression))["result"]["files"] == 2
    # Its one folder is not put inside another, and Finder's litter is left out.
    unpack(node, "e.zip", zipped({f"e/{n}": FILES[n] for n in FILES} | {"__MACOSX/._e": b""}))
    unpack(node, "f.csv.gz", gzip.compress(b"1,2\n"))
    made = {f"{top}/{name}": data for top in "abcde" for name, data in FILES.items()}
    assert node.tree() == made | {"f.csv": b"1,2\n"}


def test_a_tar_from_macos_loses_its_companion_files_and_no_others(tmp_path):
    litter = dict.fromkeys(["._cats", "cats/._1.jpg"], b"\x00\x05\x16\x07\x00\x02")
    kept = {"1.jpg": b"\x00\x05\x16\x07 by chance", "._mine": b"my notes"}
    (tmp_path / "cats.tgz").write_bytes(tarred(litter | {f"cats/{n}": kept[n] for n in kept}))
    made = unpacker.run({"path": f"{tmp_path}/cats.tgz", "into": f"{tmp_path}/cats"})
    assert {path.name: path.read_bytes() for path in (tmp_path / "cats").iterdir()} == kept
    assert (made["files"], made["size"]) == (2, sum(map(len, kept.values())))


def test_a_name_that_is_not_utf_8_is_taken_as_the_listing_gives_it(node):
    (node.home / os.fsdecode(b"caf\xe9.tar")).write_bytes(TAR)
    assert node.do("unpack", path="~/caf\uf6e9.tar")["title"] == "Unpacking caf\ufffd.tar"
    assert node.tree(os.fsdecode(b"caf\xe9")) == FILES


def test_what_exists_is_never_replaced(node):
    (node.home / "data/set").mkdir(parents=True)
    assert "already exists" in unpack(node, "set.tar", TAR)["message"]
    assert unpack(node, "set.tar", TAR, into="other")["result"]["path"].endswith("/data/other")
    assert node.tree() == {f"other/{name}": data for name, data in FILES.items()}


def test_nothing_lands_or_leads_outside_the_folder(node):
    outside = node.home / "outside"
    outside.mkdir()
    assert "leads outside" in unpack(node, "a.zip", zipped({"ok": b"", "../x": b""}))["message"]
    members = {
        "door": (tarfile.SYMTYPE, str(outside)),
        "door/x": b"x",
        "up": (tarfile.SYMTYPE, "../.."),
        "near": (tarfile.SYMTYPE, "door/x"),
        "twin": (tarfile.LNKTYPE, "door/x"),
        "pipe": (tarfile.FIFOTYPE, ""),
        "/rooted": b"r",
    }
    done = unpack(node, "b.tgz", tarred(members))
    assert done["fix"].endswith("left out: pipe, door, up.")
    assert node.tree() == {"b/door/x": b"x", "b/near": b"x", "b/twin": b"x", "b/rooted": b"r"}
    assert not list(outside.iterdir())


def test_a_damaged_archive_says_so_and_leaves_nothing(node):
    with tarfile.open(fileobj=io.BytesIO(TAR)) as archive:
        second = archive.getmembers()[1]
    damaged = {
        "cut.tar.gz": tarred(FILES)[:-5],
        "checksum.tar.gz": flipped(tarred(FILES), 20_000),
        "flipped.tar.xz": flipped(tarred(FILES, "xz"), 20_000),
        "between-members.tar": TAR[: second.offset],
        "in-a-member.tar": TAR[: second.offset_data + 100],
        "header.tar": flipped(TAR, second.offset + 3),
        "cut.zip": zipped(FILES)[:-30],
        "flipped.zip": flipped(zipped(FILES), 20_000),
    }
    for name, data in damaged.items():
        assert unpack(node, name, data)["message"] == f"{name} is damaged or cut short."
    assert "web page" in unpack(node, "page.zip", b"<!doctype html>")["message"]
    assert not list((node.home / "data").iterdir())


def test_a_full_disk_says_so_and_leaves_nothing(tmp_path, monkeypatch):
    def fill_up(*_):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr("a", b"a")
    monkeypatch.setattr(operation.Progress, "count", fill_up)
    with pytest.raises(operation.Failed, match="quota is used up"), operation.explaining():
        unpacker.run({"path": f"{tmp_path}/set.zip", "into": f"{tmp_path}/set"})
    assert [path.name for path in tmp_path.iterdir()] == ["set.zip"]
