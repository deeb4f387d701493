import random
import shutil
from types import SimpleNamespace

import pytest

from jobs.clusters import operations, secret_urls
from jobs.models import Chore
from jobs.remote import operation, url_fetcher
from tests.harness.machine import free_port, require, wait_for

pytestmark = pytest.mark.slow

DATA = random.Random(0).randbytes(300_000)


@pytest.fixture(params=["curl", "wget"])
def tool(request, node):
    require(request.param)
    node.use_only(request.param)


def fetch(node, url, **order):
    return node.do("fetch", url=url, folder="~/data", **order)


def test_a_cut_download_goes_on_where_it_stopped_behind_a_redirect(node, web, tool):
    web.files |= {"/caf%C3%A9%20set.bin": "/real", "/real": DATA}
    web.cuts, web.hang_ups = [100_000, 50_000], {"/real"}
    done = fetch(node, f"{web.url}/café set.bin")
    assert done["result"].get("size") == len(DATA), str(done)
    assert node.tree() == {"café set.bin": DATA}
    assert [start for path, start in web.asked if path == "/real"] == [0, 0, 100_000, 150_000]


def test_a_server_that_cannot_resume_is_read_again_from_the_start(node, web, tool):
    web.files["/set"], web.cuts, web.has_ranges = DATA, [100_000], False
    assert fetch(node, f"{web.url}/set")["state"] == "succeeded"
    assert node.tree() == {"set": DATA}


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("later", [DATA, DATA[::-1]], ids=["same", "changed"])
def test_a_stopped_download_has_no_final_name_and_is_never_joined_to_another(node, web, later):
    web.files["/set"], web.cuts = DATA, [200_000]
    web.may_hang_up.clear()
    with node.stopping("fetch", url=f"{web.url}/set", folder="~/data") as number:
        wait_for(lambda: "of 293.0 KB" in node.show(number)["log"])
    assert node.show(number)["state"] == "stopped"
    assert all(name.startswith(".fetching-") for name in node.tree())
    web.files["/set"] = later
    done = fetch(node, f"{web.url}/set")
    assert node.tree() == {"set": later}
    assert web.asked[1][1] > 0
    assert ("Starting again" in done["log"]) == (later != DATA)


def test_a_file_with_no_room_is_refused_before_it_fills_the_disk(web, tmp_path, monkeypatch):
    def run():
        file = {"url": f"{web.url}/set", "shown": "set", "path": f"{tmp_path}/set"}
        with pytest.raises(operation.Failed) as failure:
            url_fetcher.run({"files": [file], "overwrite": False})
        return failure.value

    require("curl")
    monkeypatch.setenv("no_proxy", "*")
    web.files["/set"], web.cuts = DATA, [1024] * 2
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=10**6, free=1024))
        assert str(run()) == "It is 293.0 KB, and the disk has room for 2.0 KB."
    assert not list(tmp_path.iterdir())

    monkeypatch.setattr(url_fetcher, "MAX_FRUITLESS_TRIES", 0)
    assert f"The first 1.0 KB stay in {tmp_path}/.fetching-" in run().fix


def test_nothing_is_replaced_unasked(node, web):
    web.files |= {"/a": b"new a", "/b": b"new b"}
    (node.home / "data").mkdir()
    (node.home / "data/a").write_text("mine")
    assert "already exists" in fetch(node, f"{web.url}/a")["message"]
    assert "a was there already" in fetch(node, [f"{web.url}/a", f"{web.url}/b"])["fix"]
    assert node.tree() == {"a": b"mine", "b": b"new b"}
    fetch(node, f"{web.url}/a", overwrite=True)
    assert node.tree()["a"] == b"new a"


def test_a_password_and_a_signature_are_used_and_not_kept(node, web, tool):
    web.files["/set"], web.login = DATA, "bob:hunter/22"
    url = web.url.replace("//", "//bob:hunter%2F22@")
    done = fetch(node, f"{url}/set?v=2&X-Amz-Signature=opensesame")
    failed = fetch(node, f"{url}/gone?token=opensesame")
    assert (done["state"], failed["state"]) == ("succeeded", "failed")
    assert ("/set?v=2&X-Amz-Signature=opensesame", 0) in web.asked
    kept = f"{list(Chore.objects.values())}{node.tree()}"
    assert "hunter" not in kept
    assert "opensesame" not in kept


def test_a_password_that_a_restart_has_lost_is_asked_for_again(node, web, monkeypatch):
    monkeypatch.setattr(secret_urls, "offer", lambda *_: None)
    monkeypatch.setattr(secret_urls, "AWAITED_SECONDS", 0)
    assert "not stored" in fetch(node, f"{web.url}/set?token=opensesame")["message"]
    assert not web.asked


def test_each_failure_names_its_cause_and_leaves_nothing(node, web, tool):
    (node.home / "private").write_text("private")
    web.files |= {"/locked": 401, "/away": f"file://{node.home}/private", "/loop": "/loop"}
    causes = {
        f"{web.url}/missing": "no such file (HTTP 404)",
        f"{web.url}/locked": "refused (HTTP 401)",
        f"{web.url}/away": "other than http, https or ftp",
        f"{web.url}/loop": "without end",
        f"http://127.0.0.1:{free_port()}/set": "cannot connect",
    }
    for url, cause in causes.items():
        assert cause in (done := fetch(node, url))["message"], done
    assert not list((node.home / "data").iterdir())


def test_a_sign_in_page_in_place_of_the_data_is_pointed_out(node, web):
    web.files["/set.zip"], web.content_type = b"<html>", "text/html; charset=utf-8"
    assert "web page" in fetch(node, f"{web.url}/set.zip")["fix"]


@pytest.mark.parametrize(
    ("order", "field"),
    [
        ({"url": "file:///home/bob/notes"}, "url"),
        ({"url": "--config=x"}, "url"),
        ({"url": "http://127.0.0.1/a\noutput = b"}, "url"),
        ({"url": "http://bob:pass/word@127.0.0.1/a"}, "url"),
        ({"url": "http://127.0.0.1/"}, "name"),
        ({"url": "http://127.0.0.1/..%2Fa"}, "name"),
        ({"url": ["http://127.0.0.1/1/a", "http://127.0.0.1/2/a"]}, "url"),
        ({"name": "../a"}, "name"),
        ({"folder": "$SCRATCH"}, "folder"),
    ],
)
def test_a_bad_request_is_refused_beside_its_field(cast, order, field):
    order = {"url": "http://127.0.0.1/a", "folder": "~", **order}
    response = cast.api(cast.bob).post("/api/v1/clusters/falcon/fetch", order, "application/json")
    assert (response.status_code, response.json()["errors"][0]["field"]) == (422, field)
    assert not Chore.objects.exists()


def test_a_shared_account_does_none_of_them_and_an_operation_is_its_askers_alone(cast):
    bob, order = cast.api(cast.bob), {"url": "http://127.0.0.1/a", "folder": "a", "path": "a.zip"}
    number = bob.post("/api/v1/clusters/falcon/fetch", order, "application/json").json()["id"]
    assert bob.get("/api/v1/operations").json()["items"][0]["state"] == "waiting"
    assert cast.api(cast.root).get(f"/api/v1/operations/{number}").status_code == 404
    cast.falcon.accounts.create(login="portal")
    for kind in ("fetch", "unpack", "clone"):
        response = bob.post(f"/api/v1/clusters/falcon/{kind}", order, "application/json")
        assert response.status_code == 403
    assert "From Git" not in cast.browser(cast.bob).get("/scripts/").text


def test_the_form_leads_to_the_log_and_from_there_to_unpacking(node, web, cast):
    bob, typed = cast.browser(cast.bob), {"url": f"{web.url}/set.zip\r\n", "folder": "~/data"}
    refused = bob.post("/files/fetch?cluster=falcon", typed | {"name": "a/b"})
    assert (refused.status_code, f"{web.url}/set.zip" in refused.text) == (422, True)
    for expected in ("Try again", "Unpack it"):
        page = bob.post("/files/fetch?cluster=falcon", typed).url
        operations.perform(Chore.objects.last().pk)
        assert expected in bob.get(page).text
        web.files["/set.zip"] = DATA
