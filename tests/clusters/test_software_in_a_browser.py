import pytest
from playwright.sync_api import expect

from tests.harness.browser import assert_accessible
from tests.harness.machine import require

pytestmark = pytest.mark.slow


def test_a_module_is_found_and_loaded_by_a_click(portal, page):
    require("/usr/share/modules/modulefiles/null")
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
