import pytest
from playwright.sync_api import expect

from tests.harness.browser import assert_accessible
from tests.harness.machine import require, wait_for
from tests.uploads.samples import zipped

pytestmark = pytest.mark.slow


def test_a_module_is_found_and_loaded_by_a_click(portal, page):
    require("/usr/share/modules/modulefiles/null")
    listed = portal.get("/clusters/slurm/modules", params={"search": "null"}).json()
    assert [each["load"] for each in listed["items"]] == [["module load null"]]
    portal.sign_in(page)
    page.goto(f"{portal.url}/clusters/slurm/environments/new")
    setup = page.get_by_label("Set-up lines")
    setup.fill("source ~/venv/bin/activate")
    page.get_by_text("Choose from slurm’s modules").click()
    expect(page.get_by_role("button", name="List again")).to_be_visible()
    search = page.get_by_label("Search the modules")
    search.fill("absolutely nothing")
    search.press("Enter")
    modules = page.get_by_role("list", name="Modules").get_by_role("button")
    expect(modules).to_have_count(1)
    modules.click()
    expect(setup).to_have_value("module load null\nsource ~/venv/bin/activate")
    assert_accessible(page)


def test_a_jobs_packages_are_on_its_page_with_a_filter(portal, page):
    metadata = {f"lib/{name}.dist-info/METADATA": b"x" for name in ("our_tool-1.0", "other-2.0")}
    script = portal.upload(zipped({"train.py": b"print(1)", **metadata}), "project.zip")
    job = portal.run(script, env={"PYTHONPATH": "lib"})
    wait_for(lambda: portal.get(f"/jobs/{job.id}/packages").ok)
    portal.sign_in(page)
    page.goto(f"{portal.url}/jobs/{job.id}/details/")
    page.get_by_label("Filter the packages").fill("Our_Tool")
    expect(page.locator(".packages li:visible")).to_have_text(["our-tool 1.0"])
