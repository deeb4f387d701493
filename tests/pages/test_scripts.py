import io

import pytest
from playwright.sync_api import expect

from jobs.models import Script
from jobs.scripts import library, store
from jobs.uploads.intake import Upload
from portal.pages.file_tree import tree_of
from tests.harness.browser import assert_accessible
from tests.uploads.samples import zipped

FILES = {"train.py": b"print(1)\n", "eval.py": b"print 2\n", "data/x.csv": b"a\r\n", "w.bin": b"\0"}


@pytest.fixture
def script(cast):
    source = library.Source([Upload("project.zip", io.BytesIO(zipped(FILES)))])
    return library.add_script(cast.bob, source).script


def text_of(version, path="train.py"):
    return store.text_of(version, path)


def test_an_edit_is_a_new_version_and_a_job_keeps_the_old_one(cast, script):
    cast.script = script
    job, bob, url = cast.job(), cast.browser(cast.bob), script.get_absolute_url()
    assert b"Saved as version 2" in bob.post(url, {"text": "print(2)\r\n"}, follow=True).content
    assert b"Nothing has changed" in bob.post(url, {"text": "print(2)\n"}, follow=True).content
    reply = bob.post(f"{url}?file=data/x.csv", {"text": "b\r\n", "run": ""})
    assert reply.url.endswith(f"script={script.pk}&script_version=3")
    assert [text_of(job.script_version), text_of(script.latest)] == ["print(1)\n", "print(2)\n"]
    assert text_of(script.latest, "data/x.csv") == "b\r\n"


def test_editing_a_lab_mates_script_makes_a_copy(cast, script):
    carol, url = cast.browser(cast.carol), script.get_absolute_url()
    assert carol.get(url).status_code == 404
    cast.browser(cast.bob).post(f"{url}settings", {"name": "Ours", "shared_with": cast.vision.pk})
    assert b"Ours" in carol.get("/scripts/?show=lab").content
    carol.post(url, {"text": "print(3)"})
    copy = cast.carol.scripts.get()
    assert (copy.name, text_of(copy.latest), script.latest.number) == ("Ours (copy)", "print(3)", 1)
    assert carol.post(f"{url}delete").status_code == 403


@pytest.mark.parametrize("file", ["../up.py", "data", "train.py/inner.py", ".git/config"])
def test_a_file_that_cannot_be_saved_keeps_what_was_typed(cast, script, file):
    reply = cast.browser(cast.bob).post(
        f"{script.get_absolute_url()}?file={file}", {"text": "x=77"}
    )
    assert (reply.status_code, script.latest.number) == (422, 1)
    assert b"x=77" in reply.content


def test_choosing_another_entry_checks_that_one(cast, script):
    url = f"{script.get_absolute_url()}entry"
    reply = cast.browser(cast.bob).post(url, {"entry": "eval.py"}, follow=True)
    assert (script.latest.number, script.latest.entry) == (2, "eval.py")
    assert b"Python 2 syntax" in reply.content


def test_the_list_makes_the_same_queries_however_long_it_is(cast, django_assert_max_num_queries):
    for number in range(25):
        library.add_script(cast.bob, library.Source(cluster_path=f"~/p/{number}.py"))
    bob = cast.browser(cast.bob)
    with django_assert_max_num_queries(15):
        assert b"p/24.py" in bob.get("/scripts/").content


def test_a_huge_tree_is_cut_down_and_still_shows_the_open_file():
    sizes = {"train.py": 1, **{f"images/{n}.png": 1 for n in range(5000)}}
    [images] = tree_of(sizes, "images/4999.png").inside
    assert (images.is_open, len(images.files), images.left_out) == (True, 100, 4900)
    assert images.files[0][1] == "images/4999.png"


@pytest.mark.slow
def test_a_dropped_folder_is_checked_edited_and_saved(site, cast, page, tmp_path):
    folder = tmp_path / "Mon modèle"
    for name, data in {
        **FILES,
        "train.py": b"x = 1\r\nif x\r\n",
        ".git/HEAD": b"",
        "é": b"",
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    site.visit(page, cast, cast.carol, "/scripts/")
    assert_accessible(page)
    box, session = page.locator(".drop-target").bounding_box(), page.context.new_cdp_session(page)
    dragged = {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        place = {"x": box["x"] + 20, "y": box["y"] + 20}
        session.send("Input.dispatchDragEvent", {"type": step, "data": dragged, **place})

    expect(page.get_by_role("heading", name="Mon modèle")).to_be_visible()
    script = cast.carol.scripts.get()
    assert set(script.latest.files) == {*FILES, "é"}
    page.get_by_role("link", name="train.py, line 2").click()
    expect(page.locator(".cm-activeLine")).to_have_text("if x")
    expect(page.locator(".cm-scroller")).to_have_css("display", "flex")
    page.keyboard.press("End")
    page.keyboard.type(": pass")
    page.keyboard.press("Control+s")
    expect(page.get_by_text("Nothing to fix")).to_be_visible()
    assert text_of(script.latest) == "x = 1\nif x: pass\n"
    page.set_viewport_size({"width": 390, "height": 800})
    assert_accessible(page)


@pytest.mark.slow
def test_the_drop_zone_takes_files_text_and_paths_and_says_why_not(site, cast, page):
    def upload_from_the_list(act, name):
        page.goto(f"{site.url}/scripts/")
        act()
        expect(page.get_by_role("heading", name=name, level=1)).to_be_visible()

    def choose(name, data):
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": data}
        page.locator("[data-input=files]").set_input_files(file)

    def type_in(button, label, text, send):
        page.get_by_role("button", name=button).click()
        page.get_by_label(label).fill(text)
        page.get_by_role("button", name=send).click()

    site.visit(page, cast, cast.carol, "/scripts/")
    choose("bad.zip", zipped({"../x.py": b""}))
    expect(page.locator("drop-zone [role=alert]")).to_contain_text("leads outside the project")
    upload_from_the_list(lambda: choose("good.zip", zipped(FILES)), "good")
    pasted = ("Paste code", "Python code", "print(9)", "Use this code")
    upload_from_the_list(lambda: type_in(*pasted), "train.py")
    typed = ("Already on the cluster", "path on the cluster", "~/p/a.py", "Use this path")
    upload_from_the_list(lambda: type_in(*typed), "p/a.py")
    assert Script.objects.filter(owner=cast.carol).count() == 3
