"""The Files page's dialogs and previews, and the path picker, in Chromium."""

import pytest
from playwright.sync_api import expect

from jobs.models import Dataset
from tests.harness.browser import assert_accessible

pytestmark = pytest.mark.slow
PHONE = {"width": 390, "height": 800}
ODD_NAME = "<img src=x onerror=alert(1)> \"a\" & 'b'.html"
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><script>alert(1)</script></svg>'


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def use_menu(page, of, item):
    page.get_by_label(f"More for {of}", exact=True).click()
    page.get_by_role("button", name=item, exact=True).click()


def type_name(page, name):
    expect(page.get_by_label("Name", exact=True)).to_be_focused()
    page.keyboard.type(name)
    page.keyboard.press("Enter")


def test_a_member_tidies_previews_and_names_their_data_on_a_phone(site, cast, home, new_page):
    (home / ODD_NAME).write_text("<script>alert(1)</script>")
    (home / "plot.svg").write_text(SVG)
    page, alerts = new_page(viewport=PHONE), []
    page.on("dialog", lambda alert: (alerts.append(alert.message), alert.dismiss()))
    site.visit(page, cast, cast.bob, "/files/")

    link(page, ODD_NAME).click()
    expect(page.locator(".file-text")).to_have_text("<script>alert(1)</script>")
    page.get_by_label("Path on falcon").fill("~/plot.svg")
    page.keyboard.press("Enter")
    expect(page.locator(".file-image img")).to_have_js_property("naturalWidth", 9)
    link(page, "home").click()

    page.get_by_role("button", name="New folder").click()
    type_name(page, "plot.svg")
    expect(page.locator("#files-dialog .errors")).to_contain_text("plot.svg already exists.")
    type_name(page, "faces")
    use_menu(page, "faces", "Name as a data set")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".dataset")).to_contain_text(str(home / "faces"))
    assert_accessible(page)

    use_menu(page, ODD_NAME, "Rename")
    type_name(page, "page.html")
    expect(link(page, "page.html")).to_be_visible()
    use_menu(page, "faces", "Delete")
    expect(page.locator("#confirm")).to_contain_text("Your lab names it as data: faces.")
    assert (home / "faces").exists()
    page.locator("#confirm").get_by_role("button", name="Delete").click()
    expect(page.locator("#files-note")).to_have_text("Deleted faces.")
    assert sorted(path.name for path in home.iterdir()) == ["page.html", "plot.svg"]
    assert not alerts


def test_the_forms_path_is_picked_from_the_keyboard_and_checked(site, cast, home, new_page):
    for name in ("data/cats", "data/dogs", "faces"):
        (home / name).mkdir(parents=True)
    Dataset.objects.create(lab=cast.vision, cluster=cast.falcon, name="lfw", path=home / "faces")
    page = new_page(viewport=PHONE)
    site.visit(page, cast, cast.bob, "/jobs/new")
    box, field = page.locator("#id_data_path"), page.locator("[data-field=data_path]")
    page.locator("details", has=box).locator("summary").first.click()
    picker = page.get_by_role("dialog", name="on falcon")

    box.fill("~/data/cows/2024")
    expect(field).to_contain_text(f"The nearest that exists is {home}/data.")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(picker.get_by_role("button", name="cats")).to_be_focused()
    assert_accessible(page)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(picker.get_by_text("This folder is empty.")).to_be_focused()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)

    expect(box).to_have_value(str(home / "data/dogs"))
    expect(box).to_be_focused()
    expect(field).to_contain_text("A folder on falcon.")
    field.get_by_role("button", name="Browse").click()
    picker.get_by_role("button", name="lfw").click()
    expect(box).to_have_value(str(home / "faces"))


def test_data_that_is_too_large_for_a_script_is_sent_to_files(site, cast, page, tmp_path):
    with (large := tmp_path / "data.zip").open("wb") as file:
        file.truncate(2 * 1024**3)
    site.visit(page, cast, cast.bob, "/scripts/")

    page.locator("[data-input=files]").set_input_files(large)

    refusal = page.locator("drop-zone > [role=alert]")
    expect(refusal).to_contain_text("Keep data on the cluster")
    expect(refusal.get_by_role("link")).to_have_attribute("href", "/files/")
