import pytest
from django.urls import reverse

from jobs.models import Environment
from tests.harness.machine import TENSORFLOW_PYTHON, require, wait_for
from tests.harness.modules import MODULE_SYSTEMS, module_system
from tests.harness.wheels import wheel

pytestmark = pytest.mark.slow

MODULE = "#%Module\nprepend-path PYTHONPATH {folder}\n"


@pytest.fixture
def desk(desk):
    desk.install_key()
    return desk


@pytest.fixture(scope="module")
def apps(running_centre):
    """A module and wheels of stand-in packages, since only their versions are read."""
    require("/etc/profile.d/modules.sh")
    folder = running_centre.folder / "apps"
    (folder / "modules").mkdir(parents=True)
    (folder / "modules/tensorflow").write_text(MODULE.format(folder=folder))
    for name, version in {"tensorflow": "2.19.1", "keras": "3.9.0"}.items():
        (folder / f"{name}.py").write_text(f"__version__ = {version!r}\n")
        file, data = wheel(name, version)
        (folder / file).write_bytes(data)
    return folder


@pytest.fixture(params=MODULE_SYSTEMS)
def modules(request, centre):
    with module_system(request.param, centre.home("muster-bob")):
        yield


def check(desk, **recipe):
    desk.post("environment_new", **{"name": "mine", "shell": "bash", "python": "python3", **recipe})
    environment = Environment.objects.get(name="mine")
    return desk.do("environment_check", environment.pk)["Check"], environment.latest


def build(desk, apps, packages, page=("environment_build",), **fields):
    packages = f"--no-index\r\n--find-links {apps}\r\n{packages}"
    order = {"name": "mine", "shell": "bash", "python": "/usr/bin/python3"}
    return desk.do(*page, packages=packages, folder="~/muster-environments", **order, **fields)


@pytest.mark.parametrize(
    ("shell", "line"), [("bash", "export A=“b c”"), ("csh", "setenv A “b c”")], ids=["bash", "csh"]
)
def test_check_records_the_versions_that_a_module_gives(desk, apps, modules, shell, line):
    setup = f'module use {apps}/modules\r\nmodule load tensorflow\r\n{line}\r\necho "got $A"\r\n'
    finding, version = check(desk, shell=shell, setup=setup)
    assert finding.state == "succeeded"
    assert (version.found["tensorflow"], version.found["keras"]) == ("2.19.1", "3.9.0")
    assert "got b c\n" in desk.chore.log
    assert "muster-" not in desk.chore.log


@pytest.mark.parametrize("shell", ["bash", "csh"])
def test_a_missing_module_never_falls_back_to_the_systems_python(desk, apps, modules, shell):
    finding, version = check(desk, shell=shell, setup="module load nonesuch\necho done")
    assert finding.state == "failed"
    assert "module load nonesuch" in finding.detail
    assert not version.found


def test_a_set_up_that_exits_early_is_a_failure(desk):
    finding, _ = check(desk, setup="exit 0")
    assert "ended before Python had started" in finding.detail


def test_legacy_keras_without_tf_keras_is_explained(desk, apps):
    finding, _ = check(desk, setup=f"export PYTHONPATH={apps}", legacy_keras="on")
    assert finding.state == "failed"
    assert "Install tf-keras" in finding.fix


def test_check_reads_a_real_tensorflow(desk):
    require(TENSORFLOW_PYTHON)
    finding, version = check(desk, python=TENSORFLOW_PYTHON, legacy_keras="on")
    assert finding.state == "succeeded"
    assert set(version.found) == {"python", "tensorflow", "keras", "tf_keras"}


def test_stopping_a_check_ends_its_processes_on_the_login_node(desk):
    setup = "while echo waiting; do sleep 0.2; done & sleep 4321"
    desk.post("environment_new", name="mine", shell="bash", python="python3", setup=setup)
    with desk.doing("environment_check", Environment.objects.get(name="mine").pk):
        wait_for(lambda: "waiting" in desk.chore.log)
        desk.cast.browser(desk.user).post(f"/clusters/chores/{desk.chore.pk}/stop")
    wait_for(lambda: "sleep 4321" not in desk.centre.admin("ps -eo args"))


def test_a_package_is_added_on_top_of_an_environment(desk, apps):
    build(desk, apps, "tensorflow")
    base = Environment.objects.get(name="mine")
    page = reverse("environment_build", args=[base.cluster.name])
    browser = desk.cast.browser(desk.user)
    assert f'href="{page}?on={base.pk}"' in browser.get(base.get_absolute_url()).text
    offered = browser.get(page, {"on": base.pk}).context["form"].initial

    packages = f"--no-index\n--find-links {apps}\ntensorflow\nkeras"
    desk.do("environment_build", **offered | {"packages": packages})

    assert "Successfully installed keras-3.9.0\n" in desk.chore.log
    found = Environment.objects.get(name="mine-plus").latest.found
    assert (found["tensorflow"], found["keras"]) == ("2.19.1", "3.9.0")
    desk.do("environment_check", base.pk)
    assert "keras" not in base.latest.found


def test_a_virtualenv_is_built_and_a_failed_rebuild_leaves_it_alone(desk, apps):
    findings = build(desk, apps, "pip install tensorflow keras")
    assert [finding.state for finding in findings.values()] == ["succeeded"] * 3
    assert "Successfully installed" in desk.chore.log
    environment = Environment.objects.get(name="mine", owner=desk.user)
    assert environment.latest.found["tensorflow"] == "2.19.1"

    findings = build(desk, apps, "tensorflow==9", page=("build_again", desk.chore.pk))
    assert findings["Build"].detail == "pip could not install the packages."
    assert "name and version" in findings["Build"].fix
    assert environment.latest.number == 1
    [folder] = (desk.centre.home("muster-bob") / "muster-environments").iterdir()
    assert environment.latest.python == f"{folder}/bin/python"
