"""What the Files page and the path checks say, with a temporary folder as the cluster."""

import io
import json
import tarfile

import pytest
from asgiref.sync import async_to_sync

from jobs.clusters import login_node, operations
from jobs.files.disk import Disk
from jobs.files.path_checks import path_problems
from jobs.models import Chore, Dataset
from jobs.results.contents import Unavailable


def shown(cast, user=None, **query):
    return cast.browser(user or cast.bob).get("/files/contents/", query).text


def told(response):
    return json.loads(response["HX-Trigger"])["files-changed"]["message"]


def test_a_large_folder_is_paged_and_searched(cast, home):
    for number in range(150):
        (home / f"{number}.png").touch()

    first, last = shown(cast), shown(cast, page=9)

    assert ">99.png<" in first
    assert ">100.png<" not in first
    assert "150 items" in first
    assert " free of " in first
    assert ">149.png<" in last
    assert "Page 2 of 2" in last
    assert "1 item" in shown(cast, search="149")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_is_previewed_however_a_spreadsheet_saved_it(cast, home, encoding):
    (home / "labels.csv").write_text("name,größe\n" * 20_000, encoding=encoding)

    page = shown(cast, path="labels.csv")

    assert '"file-text">\nname,größe\n' in page
    assert "This is the first 128.0\xa0KB." in page


def test_archives_offer_unpack_and_only_ones_own_fetches_are_listed(cast, home):
    (home / "set.tar.gz").touch()
    for user in (cast.bob, cast.carol):
        request = {"path": f"/data/of-{user}.zip"}
        account = cast.falcon.account_of(user)
        user.chores.create(kind=Chore.Kind.UNPACK, account=account, request=request)

    page = shown(cast)

    assert f"unpack?cluster=falcon&amp;path={home}/set.tar.gz" in page
    assert "Unpacking of-bob.zip" in page
    assert "of-carol" not in page


def test_a_stopped_fetch_is_not_a_failure_and_what_it_left_is_named(cast, home):
    (home / ".fetching-2ef32caa6d2a").mkdir()
    operations.stop(login_node.fetch(cast.bob, cast.falcon, ["http://127.0.0.1:1/a"], "~"))

    page = shown(cast)

    assert 'data-state="stopped"' in page
    assert "an unfinished fetch" in page


def test_the_path_box_and_the_picker_know_a_place_by_its_variable(cast, home):
    (home / "fast/set").mkdir(parents=True)
    cast.bob.accounts.update(variables={"GROUP_SCRATCH": f"{home}/fast"})
    query = {"cluster": "falcon", "path": "${GROUP_SCRATCH}/set"}

    picker = cast.browser(cast.bob).get("/files/picker/", query).text

    assert f'data-folder="{home}/fast/set"' in picker
    assert f'data-folder="{home}/fast/set"' in shown(cast, **query)
    assert f'data-folder="{home}"' in shown(cast, path="$HOME")
    assert f"There is no {home}/$NONE on falcon." in shown(cast, path="$NONE")


def test_the_name_offered_for_a_data_set_keeps_accented_letters(cast):
    form = cast.browser(cast.bob).get("/files/falcon/datasets/new/", {"path": "/a/Données 2"})

    assert 'value="Donnees-2"' in form.text


def test_each_dead_end_says_why_and_leads_somewhere(cast):
    Dataset.objects.create(lab=cast.vision, cluster=cast.falcon, name="faces", path="/data/f")

    unreachable, no_account = shown(cast), shown(cast, cast.root)

    assert "No worker is running, so Muster cannot reach falcon." in unreachable
    assert "Try again" in unreachable
    assert ">faces<" in unreachable
    assert ">faces<" not in shown(cast, cast.dave)
    assert "You have no account on falcon yet." in no_account
    assert "/clusters/falcon/connection" in no_account
    assert "You have no cluster of that name" in shown(cast, cluster="eagle")


def test_a_folder_downloads_as_a_tar_and_a_missing_one_leads_back(cast, home):
    (home / "set").mkdir()
    (home / "set/a.txt").write_text("a")
    browser = cast.browser(cast.bob)

    async def read(response):
        return b"".join([piece async for piece in response.streaming_content])

    data = async_to_sync(read)(browser.get("/files/falcon/download/", {"path": home / "set"}))
    gone = browser.get("/files/falcon/download/", {"path": home / "gone"}, follow=True)

    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        assert archive.extractfile("set/a.txt").read() == b"a"
    assert f"There is no {home}/gone on falcon." in gone.text


def test_a_name_cannot_move_a_file_and_a_refused_delete_says_why(cast, home):
    (home / "a").touch()
    browser = cast.browser(cast.bob)

    moved = browser.post(f"/files/falcon/rename/?path={home}/a", {"name": "../b"})

    assert "A name cannot hold a slash." in moved.text
    assert "main folders" in told(browser.post(f"/files/falcon/delete/?path={home}"))
    assert (home / "a").exists()


def test_a_wrong_path_is_explained_and_passes_once_it_is_put_right(cast, home):
    (home / "data").mkdir()
    (home / "old").symlink_to("/nowhere")
    paths = {"fine": "~/data", "typo": "~/data/x/y", "link": "~/old", "unset": ""}

    assert [(p.field, p.message) for p in path_problems(cast.bob, cast.falcon, paths)] == [
        ("typo", f"There is no {home}/data/x/y on falcon. The nearest that exists is {home}/data."),
        ("link", f"{home}/old is a link to /nowhere, which is missing or closed to you."),
    ]
    (home / "data/x/y").mkdir(parents=True)
    assert [problem.field for problem in path_problems(cast.bob, cast.falcon, paths)] == ["link"]


def test_a_silent_cluster_blocks_no_path_and_is_waited_for_only_once(cast, monkeypatch):
    asked = []

    def stat(disk, paths, seconds):
        asked.append(paths)
        raise Unavailable("The cluster did not answer in time.")

    monkeypatch.setattr(Disk, "stat", stat)

    assert path_problems(cast.bob, cast.falcon, {"data": "/a"}) == []
    assert path_problems(cast.bob, cast.falcon, {"data": "/b"}) == []
    assert asked == [["/a"]]
