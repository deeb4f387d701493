"""Every relative link, anchor and image in the manual leads somewhere."""

import re
import tomllib
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from django.apps import apps

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("CONTRIBUTING.md"), *ROOT.glob("docs/*.md")])
FENCED_CODE = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)
INLINE_CODE = re.compile(r"`[^`]*`")
LINK_TARGET = re.compile(r"\]\(([^)\s]+)[^)]*\)")
HEADING = re.compile(r"^#{1,6} +(.+)$", re.MULTILINE)


def without_code_blocks(page):
    return FENCED_CODE.sub("", page.read_text(encoding="utf-8"))


def anchors_in(page):
    """The ids that GitHub gives the headings. A repeated heading gets -1, -2 and so on."""
    anchors, slugs = set(), []
    for heading in HEADING.findall(without_code_blocks(page)):
        slug = re.sub(r"[^\w -]", "", LINK_TARGET.sub("", heading).lower()).replace(" ", "-")
        anchors.add(f"{slug}-{slugs.count(slug)}" if slug in slugs else slug)
        slugs.append(slug)
    return anchors


def resolves(link, page):
    url = urlsplit(link)
    if url.scheme or url.netloc:
        return True
    target = page.parent / unquote(url.path) if url.path else page
    if not target.exists():
        return False
    return not url.fragment or target.suffix != ".md" or url.fragment in anchors_in(target)


def broken_links_in(page):
    links = LINK_TARGET.findall(INLINE_CODE.sub("", without_code_blocks(page)))
    return [link for link in links if not resolves(link, page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_and_image_in_a_page_resolves(page):
    assert broken_links_in(page) == []


def test_the_link_check_finds_missing_pages_anchors_and_images(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `run` folder, in full\n"
        "```sh\n# A comment\necho [code](ignored.md)\n```\n"
        "[here](#the-run-folder-in-full) [away](https://example.edu/x) `[code](ignored.md)`\n"
        "[page](gone.md) [anchor](page.md#a-comment) ![image](gone.png)\n"
    )
    assert broken_links_in(page) == ["gone.md", "page.md#a-comment", "gone.png"]


def test_the_architecture_names_every_table():
    text = (ROOT / "docs/architecture.md").read_text()
    section = text.partition("## The data model")[2].partition("\n## ")[0]
    own = (each for each in apps.get_models() if each.__module__.startswith(("jobs", "portal")))
    assert {model.__name__ for model in own} - set(re.findall(r"\w+", section)) == set()


def test_the_architecture_shows_the_layers_that_are_enforced():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    (layers,) = (each["layers"] for each in contracts["contracts"] if each.get("exhaustive"))
    table = (ROOT / "docs/architecture.md").read_text().partition("| Packages of `jobs`")[2]
    rows = table.partition("\n\n")[0].splitlines()[2:]
    assert [" | ".join(re.findall(r"\w+", row.split("|")[1])) for row in rows] == layers
