"""Uploads from the Files page, in Chromium, to the real programs in a temporary home folder."""

import random
import re

import pytest
from playwright.sync_api import expect

from tests.harness.browser import assert_accessible
from tests.harness.machine import wait_for

pytestmark = pytest.mark.slow
MB = 1024**2


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def choose(page, name, path):
    with page.expect_file_chooser() as chooser:
        button(page, name).click()
    chooser.value.set_files(path)


def drop(devtools, *paths):
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": step, "x": 700, "y": 400, "data": data})


def throttle(devtools, bytes_a_second):
    speeds = {"downloadThroughput": -1, "uploadThroughput": bytes_a_second}
    devtools.send("Network.emulateNetworkConditions", {"offline": False, "latency": 0, **speeds})


def arrived(folder):
    return sum(part.stat().st_size for part in folder.glob(".*.muster-part"))


def forgive(browser_errors, pattern):
    browser_errors[:] = [error for error in browser_errors if not re.search(pattern, error)]


def test_an_upload_outlives_browsing_a_restart_and_a_reload(
    site, cast, home, page, tmp_path, browser_errors
):
    (home / "data").mkdir()
    # Throttled, it would take longer than any wait here.
    (source := tmp_path / "set.bin").write_bytes(random.Random(0).randbytes(24 * MB))
    site.visit(page, cast, cast.bob, "/files/?path=data")
    devtools = page.context.new_cdp_session(page)
    throttle(devtools, 100_000)
    page.on("dialog", lambda leaving: leaving.accept())
    uploads = page.locator("#uploads")

    (note := tmp_path / "note.txt").write_text("Only the other file is chosen again.")
    choose(page, "Upload files", [note, source])
    expect(uploads).to_contain_text("1 of 2 files")
    wait_for(lambda: arrived(home / "data"))
    page.get_by_role("link", name="Home", exact=True).click()
    expect(page.get_by_role("link", name="data", exact=True)).to_be_visible()
    page.go_back()
    expect(page.locator("td.file-name", has_text="set.bin")).to_contain_text("an unfinished upload")
    expect(uploads).to_contain_text("Uploading…")

    with site.stopped():
        expect(uploads).to_contain_text("The upload will go on by itself.")
        before = arrived(home / "data")
    wait_for(lambda: arrived(home / "data") > before)

    page.reload()
    expect(uploads).to_contain_text("Unfinished. Choose the same again")
    assert not (home / "data/set.bin").exists()
    assert_accessible(page)
    before = arrived(home / "data")
    throttle(devtools, -1)
    with page.expect_request(lambda request: request.method == "PATCH") as patch:
        choose(page, "Choose it again", source)

    expect(page.get_by_role("link", name="set.bin", exact=True)).to_be_visible()
    assert int(patch.value.headers["upload-offset"]) >= before > 0
    assert (home / "data/set.bin").read_bytes() == source.read_bytes()
    expect(uploads.get_by_role("listitem")).to_have_text(re.compile("Uploaded."))
    forgive(browser_errors, "net::ERR_|status of (409|423|503)")


def test_a_folder_is_uploaded_whole_and_nothing_is_replaced_unasked(
    site, cast, home, page, tmp_path, browser_errors
):
    files = {"empty.txt": "", "cats/é 1.txt": "cat", "dogs/<b>.txt": "dog"}
    for name, text in files.items():
        (tmp_path / "pets" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "pets" / name).write_text(text)
    (tmp_path / "pets/fish").mkdir()
    for name in "abc":
        (home / name).write_text("old")
    for name in "abcd":
        (tmp_path / name).write_text(f"new {name}")
    (large := tmp_path / "large.bin").write_bytes(bytes(24 * MB))
    site.visit(page, cast, cast.bob, "/files/")
    uploads, devtools = page.locator("#uploads"), page.context.new_cdp_session(page)
    expect(button(page, "Upload a folder")).to_be_visible()

    drop(devtools, tmp_path / "pets")
    expect(page.get_by_role("link", name="pets", exact=True)).to_be_visible()
    assert {name: (home / "pets" / name).read_text() for name in files} == files
    assert (home / "pets/fish").is_dir()
    button(page, "Clear").click()

    drop(devtools, tmp_path / "a")
    expect(uploads).to_contain_text("a is already there.")
    button(page, "Skip").click()
    button(page, "Clear").click()
    choose(page, "Upload files", [tmp_path / name for name in "bcd"])
    page.get_by_label("Do the same for the rest").check()
    assert [(home / name).read_text() for name in "abc"] == ["old"] * 3
    button(page, "Replace").click()
    button(page, "Clear").click()
    assert [(home / name).read_text() for name in "abcd"] == ["old", "new b", "new c", "new d"]

    throttle(devtools, 100_000)
    choose(page, "Upload files", large)
    wait_for(lambda: arrived(home))
    button(page, "Pause").click()
    expect(button(page, "Resume")).to_be_focused()
    button(uploads, "Cancel").click()
    button(page.locator("#confirm"), "Cancel").click()
    wait_for(lambda: not list(home.glob("*large.bin*")))
    assert page.evaluate("localStorage.length") == 0
    forgive(browser_errors, "status of 409")
