"""Listing real Lmod's and Environment Modules' modules, and loading one from the list."""

import re
from datetime import timedelta

import pytest
from django.db.models import F

from jobs.clusters import module_listing, operations
from jobs.clusters.module_lines import with_modules
from jobs.models import Chore, Condition, Environment, ModuleList
from jobs.remote import module_lister
from tests.harness.modules import MODULE_SYSTEMS, module_system

API, PAGE = "/api/v1/clusters/falcon/modules", "/clusters/falcon/modules"
HIDE = {"modules": "module-hide", "lmod": "hide-version"}
TREE = {
    "core/gcc/12.2": "module-whatis {{GNU compilers}}\nprepend-path MODULEPATH {root}/gcc",
    "core/python/3.9.1": "",
    "core/python/3.11.4": "module-whatis {{Description: A language}}",
    "core/python/.3.14": "",
    "core/python/2.7": "",
    "core/python/.modulerc": "module-version python/3.9.1 default\n{hide} python/2.7",
    "core/.modulerc": "module-alias py python/3.11.4",
    "gcc/openmpi/4.1": "prepend-path MODULEPATH {root}/mpi",
    "mpi/horovod/0.28": "puts stderr {{Horovod is loaded}}",
}


def write_modules(root, system):
    for path, text in TREE.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(f"#%Module\n{text.format(root=root, hide=HIDE[system])}\n")
    return f"export MODULEPATH={root}/core\n"


@pytest.fixture(params=MODULE_SYSTEMS)
def system(request, desk):
    desk.install_key()
    desk.cast.falcon.accounts.update(condition=Condition.FINE)
    home = desk.centre.home("muster-bob")
    profile = home / ".bash_profile"
    with module_system(request.param, home):
        with profile.open("a") as file:
            file.write("echo Welcome\n" + write_modules(desk.centre.folder / "tree", request.param))
        profile.chmod(0o644)
        yield request.param
    profile.unlink(missing_ok=True)


@pytest.mark.slow
def test_the_list_has_defaults_and_aliases_and_what_it_gives_really_loads(desk, system):
    assert "No worker is running" in desk.page("modules")
    operations.perform(desk.chore.pk)
    listed = desk.cast.api(desk.user).get(API).json()
    found = {each["name"]: each for each in listed["items"]}
    assert [name for name in found if name.startswith("py")] == [
        "py",
        "python/3.9.1",
        "python/3.11.4",
    ]
    assert (found["py"]["alias"], found["python/3.9.1"]["default"]) == (True, True)
    assert (found["python/3.11.4"]["default"], listed["complete"]) == (False, True)
    assert found["python/3.11.4"]["description"] == "A language"
    if system == "lmod":
        assert found["horovod/0.28"]["needs"] == ["gcc/12.2", "openmpi/4.1"]
        setup = "\n".join(found["horovod/0.28"]["load"])
        desk.post("environment_new", name="mine", shell="bash", python="python3", setup=setup)
        desk.do("environment_check", Environment.objects.get(name="mine").pk)
        assert "Horovod is loaded" in desk.chore.log


def test_a_hierarchy_that_was_cut_short_still_lists_what_is_available():
    available = "/apps:\ncuda/\ncuda/12 <L>\nlicensed/1 <F>\nLmod Warning: no cache\n$(reboot)/1"
    found = module_lister.modules_in({"available": available, "spider": '{"cuda": {"/ap'})
    assert [each["name"] for each in found] == ["cuda/12"]


@pytest.mark.parametrize(
    ("setup", "names", "result"),
    [
        ("", "gcc/12 mpi/4", "@gcc/12\n@mpi/4"),
        ("@gcc/12\r\n@mpi/4", "gcc/12 mpi/4", "@gcc/12\n@mpi/4"),
        ("ml cuda python\n@gcc/9", "python/3.11", "ml cuda python/3.11\n@gcc/9"),
        ("@gcc/9 mpi/3", "gcc/12 mpi/4", "@gcc/12 mpi/4"),
        ("@mpi/3\n@cuda", "gcc/12 mpi/4", "@gcc/12\n@mpi/4\n@cuda"),
        ("source venv/bin/activate", "cuda/12", "@cuda/12\nsource venv/bin/activate"),
        ("@cuda/11\nmodule purge", "cuda/12", "@cuda/11\nmodule purge\n@cuda/12"),
        ("@cuda/11  # not cuda/10", "cuda/12", "@cuda/12  # not cuda/10"),
        ("module purge; @cuda/11 && @gcc", "cuda/12", "module purge; @cuda/12 && @gcc"),
        ("if true; then\n  @cuda/11\nfi", "cuda/12", "if true; then\n  @cuda/12\nfi"),
        ("ml unload cuda\n# @cuda/11", "cuda/12", "ml unload cuda\n# @cuda/11\n@cuda/12"),
        ("@lang/R/4", "lang/Python/3", "@lang/R/4\n@lang/Python/3"),
    ],
)
def test_a_module_joins_the_lines_that_are_there(setup, names, result):
    load = "module load "
    assert with_modules(setup.replace("@", load), names.split()) == result.replace("@", load)


def store(cast, *modules, system="Lmod"):
    listing = module_listing.Listing(system=system, modules=modules)
    module_listing.store(cast.falcon.account_of(cast.bob), listing)


def test_a_search_ranks_names_first_and_the_page_shows_only_the_best(cast):
    others = ({"name": f"lib{n}/1", "description": "For Python 3"} for n in range(200))
    store(cast, *others, {"name": "biopython/3"}, {"name": "Python/3.9"}, {"name": "Python/3.11"})
    found = cast.api(cast.bob).get(API, {"search": "python 3", "limit": 3}).json()
    assert [each["name"] for each in found["items"]] == ["Python/3.11", "Python/3.9", "biopython/3"]
    assert found["count"] == 203
    assert "The first 50 of 203" in cast.browser(cast.bob).get(PAGE, {"search": "PYTHON"}).text
    assert not Chore.objects.exists()


def test_a_list_is_one_accounts_own_and_an_old_one_is_served_while_it_is_renewed(cast):
    store(cast, {"name": "bobs/1"})
    assert cast.api(cast.carol).get(API).status_code == 503
    assert "Connect your account" in cast.api(cast.root).get(API).text
    ModuleList.objects.update(listed_at=F("listed_at") - timedelta(days=2))
    assert cast.api(cast.bob).get(API).json()["count"] == 1
    assert cast.bob.chores.get().kind == Chore.Kind.MODULES


def test_a_site_with_no_modules_says_so(cast):
    store(cast, system="")
    assert cast.api(cast.bob).get(API).json()["items"] == []
    assert "has no <code>module</code> command" in cast.browser(cast.bob).get(PAGE).text


def test_a_refused_login_is_not_tried_again_for_a_list(cast):
    cast.falcon.accounts.update(condition=Condition.SIGN_IN_NEEDED)
    assert "Test your connection" in cast.browser(cast.bob).get(PAGE).text
    assert not Chore.objects.exists()


def test_a_listing_that_failed_says_why_and_is_not_polled_again(cast):
    browser = cast.browser(cast.bob)
    polled = re.search(r'hx-get="([^"]*listing=\d+)', browser.get(PAGE).text)[1]
    chore = Chore.objects.get()
    chore.ended, chore.findings = chore.created, [{"state": "failed", "detail": "No route."}]
    chore.save()
    page = browser.get(polled).text
    assert "could not be listed. No route." in page
    assert "listing=" not in page
