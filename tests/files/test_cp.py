"""`muster cp`, against the real web side and the real programs."""

import json
import os
from pathlib import Path

import pytest

from portal.accounts.models import ApiToken
from portal.cli import main
from portal.cli.client.connection import Failure, Unreachable
from portal.cli.client.cp import transfers
from portal.cli.client.cp.sides import is_plain
from tests.harness.machine import wait_for

pytestmark = pytest.mark.slow

BIG = os.urandom(3 * transfers.PIECE)
PROJECT = {"a.bin": BIG, "empty": b"", "deep/er/two\nlines": b"2", os.fsdecode(b"caf\xe9"): b"3"}


@pytest.fixture
def here(site, cast, home, tmp_path, monkeypatch):
    monkeypatch.setenv("MUSTER_URL", site.url)
    monkeypatch.setenv("MUSTER_TOKEN", ApiToken.issue(cast.bob, "test"))
    (folder := tmp_path / "laptop").mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(params=["up", "down"])
def way(request, here, home, capsys):
    """The folders that files go from and to, and the command."""
    is_up = request.param == "up"

    def cp(source, target, *flags):
        ends = (source, f"falcon:{target}") if is_up else (f"falcon:{source}", target)
        code, printed = main(["cp", *ends, *flags]), capsys.readouterr()
        return code, json.loads(printed.out) if "--json" in flags else printed.err

    return (here, home, cp) if is_up else (home, here, cp)


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def files_in(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


def interrupt(monkeypatch, how):
    """Do this once, when a first megabyte has passed. Returns each offset that is reached."""
    reach, offsets, left = transfers.Transfer.reach, [], [how]

    def watched(self, offset):
        reach(self, offset)
        offsets.append(offset)
        if offset >= transfers.PIECE and left:
            left.pop()()

    monkeypatch.setattr(transfers.Transfer, "reach", watched)
    return offsets


def raising(error):
    def throw():
        raise error

    return throw


def test_a_folder_is_copied_once_and_nothing_is_replaced_unasked(way):
    origin, destination, cp = way
    fill(origin / "set", PROJECT)
    (origin / "set/nothing here").mkdir()
    (origin / "set/loop").symlink_to(".")
    (origin / "set/empty").chmod(0o755)
    code, said = cp("set", "copy")
    assert (code, "100% of 3.0 MB" in said, "set/loop, which is a link" in said) == (0, True, True)
    assert files_in(destination / "copy") == PROJECT
    assert (destination / "copy/nothing here").is_dir()
    assert (destination / "copy/empty").stat().st_mode & 0o100

    fill(origin / "set", {"deep/er/two\nlines": b"!", "new": b"new"})
    os.utime(origin / "set/deep/er/two\nlines", (0, 1000.5))
    code, report = cp("set", "copy", "--json")
    assert (code, report["copied"], len(report["already_there"])) == (1, ["copy/new"], 3)
    assert "add --overwrite" in report["errors"][0]["message"]
    assert files_in(destination / "copy") == PROJECT | {"new": b"new"}
    assert cp("set", "copy", "--overwrite")[0] == 0
    assert (destination / "copy/deep/er/two\nlines").read_bytes() == b"!"

    (destination / "other").mkdir()
    assert cp("set/deep/", "other")[0] == cp("set/new", "made/")[0] == 0
    assert files_in(destination / "other") == {"deep/er/two\nlines": b"!"}
    assert files_in(destination / "made") == {"new": b"new"}


def test_a_place_goes_by_its_variable_and_an_unknown_one_makes_no_folder(here, home, capsys):
    fill(here, {"a": b"a"})
    assert main(["cp", "a", "falcon:$NOWHERE/"]) == 1
    assert "$NOWHERE is none of your places on falcon." in capsys.readouterr().err
    assert main(["cp", "a", "falcon:$HOME/set/"]) == main(["cp", "falcon:${HOME}/set/a", "b"]) == 0
    assert (files_in(home), files_in(here)) == ({"set/a": b"a"}, {"a": b"a", "b": b"a"})


def test_a_second_run_goes_on_unless_the_source_has_changed(way, monkeypatch):
    origin, destination, cp = way

    def stop_part_way():
        interrupt(monkeypatch, raising(Failure("Stopped.")))
        assert cp("set", "copy")[0] == 1
        (partial,) = (destination / "copy").iterdir()
        assert partial.name.endswith(".muster-part")
        wait_for(lambda: partial.stat().st_size >= transfers.PIECE)

    fill(origin / "set", {"a.bin": BIG})
    stop_part_way()
    offsets = interrupt(monkeypatch, lambda: None)
    assert cp("set", "copy")[0] == 0
    assert not [at for at in offsets if transfers.FIRST_CHUNK < at < transfers.PIECE]
    assert files_in(destination) == {"copy/a.bin": BIG}

    (destination / "copy/a.bin").unlink()
    (destination / "copy").rmdir()
    stop_part_way()
    fill(origin / "set", {"a.bin": BIG[::-1]})
    assert cp("set", "copy")[0] == 0
    assert (destination / "copy/a.bin").read_bytes() == BIG[::-1]


def test_a_cut_is_waited_out(way, monkeypatch):
    origin, destination, cp = way
    fill(origin, {"a.bin": BIG})
    interrupt(monkeypatch, raising(Unreachable("The network is down.")))
    code, said = cp("a.bin", ".")
    assert (code, "The network is down. Trying again." in said) == (0, True)
    assert files_in(destination) == {"a.bin": BIG}


def test_a_file_that_changes_while_it_is_sent_never_looks_whole(here, home, monkeypatch, capsys):
    fill(here, {"a.bin": BIG})
    interrupt(monkeypatch, lambda: fill(here, {"a.bin": BIG[::-1]}))
    assert main(["cp", "a.bin", "falcon:"]) == 1
    assert "changed while it was being sent" in capsys.readouterr().err
    assert not (home / "a.bin").exists()
    for words, said in [(["a.bin", "b"], "and one cluster"), (["falcon:no", "."], "no falcon:no")]:
        assert main(["cp", *words]) == 1
        assert said in capsys.readouterr().err


def test_a_name_from_the_cluster_cannot_lead_out_of_the_folder():
    names = ["a/b", "..x", "../a", "/etc/a", "a//b", "a/..", "a\0", ""]
    assert [name for name in names if is_plain(name)] == ["a/b", "..x"]


def test_a_copy_over_ssh_outlasts_a_restart_of_the_portal(
    new_portal, workstation, tmp_path, monkeypatch
):
    portal, content = new_portal(workstation), BIG * 8
    monkeypatch.setenv("MUSTER_URL", portal.url)
    monkeypatch.setenv("MUSTER_TOKEN", portal.token)
    fill(tmp_path, {"set.tar": content})
    there, seen = Path(workstation.home(), tmp_path.name), []

    def restart():
        wait_for(lambda: any(path.stat().st_size >= transfers.PIECE for path in there.iterdir()))
        portal.kill()
        seen.extend(path.suffix for path in there.iterdir())
        portal.start()

    interrupt(monkeypatch, restart)
    assert main(["cp", f"{tmp_path}/set.tar", f"falcon:{there.name}/"]) == 0
    assert (seen, files_in(there)) == ([".muster-part"], {"set.tar": content})
    assert main(["cp", f"falcon:{there}/set.tar", f"{tmp_path}/back.tar"]) == 0
    assert (tmp_path / "back.tar").read_bytes() == content
    assert "Traceback" not in portal.output
