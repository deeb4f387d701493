"""Builds from a project's own files, over real SSH with real pip."""

import subprocess
import sys

import pytest

from jobs.clusters import operations
from jobs.models import Environment
from jobs.remote import virtualenv_builder
from tests.harness.projects import add_project
from tests.harness.wheels import wheel

# The real ones need a channel. This one makes a virtualenv, with a script for its activation.
CONDA = """\
echo "conda was given $*"
case "$*" in *nonesuch*) mkdir "$4"; echo PackagesNotFoundError; exit 1;; esac
/usr/bin/python3 -m venv --without-pip --system-site-packages "$4"
ln -s /usr/share/python-wheels/pip-*.whl "$4/pip.whl"
echo "$4/pip.whl" >"$(echo "$4"/lib/python3*/site-packages)/pip.pth"
mkdir -p "$4/etc/conda/activate.d"
echo 'echo "Activated with $SEED"; false' >"$4/etc/conda/activate.d/a.sh"
"""
ENVIRONMENT = """\
channels: [conda-forge]
variables: {SEED: "4 2"}
dependencies:
  - python=3.7
  - pip: [-r requirements.txt]
"""


@pytest.fixture
def build(desk):
    desk.install_key()
    desk.centre.write_program("bin/micromamba", CONDA)
    name, data = wheel("tensorflow", "1.15.5")
    files = {
        "train.py": "print(1)\n",
        "requirements.txt": "--no-index\n-f wheels\ntensorflow\n",
        "environment.yml": ENVIRONMENT,
        f"wheels/{name}": data,
    }
    script = add_project(desk.user, files).script_id
    url = f"/clusters/falcon/environments/builds/project?script={script}&file=environment.yml"

    def build(old="", new=""):
        browser = desk.cast.browser(desk.user)
        shown = browser.get(url).context["form"].initial
        typed = {"name": "old", "shell": "bash", "setup": f"PATH={desk.centre.folder}/bin:$PATH"}
        browser.post(url, shown | typed | {"packages": shown["packages"].replace(old, new)})
        operations.perform(desk.chore.pk)
        return desk.findings["Build"], list(desk.centre.home("muster-bob").glob("muster-env*/*"))

    yield build
    (desk.centre.folder / "bin/micromamba").unlink()


@pytest.mark.slow
def test_conda_and_then_pip_build_from_the_projects_files(desk, build):
    finding, [folder] = build()
    assert finding.state == "succeeded", desk.chore.log
    assert "--channel=conda-forge python=3.7 pip\n" in desk.chore.log
    assert "Activated with 4 2\n" in desk.chore.log
    assert Environment.objects.get(name="old").latest.found["tensorflow"] == "1.15.5"
    assert folder.stat().st_mode & 0o777 == 0o700
    assert not (folder / "project").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "fix"), [("python=3.7", "Loosen"), ("tensorflow", "name and version")]
)
def test_a_build_that_fails_in_conda_or_in_pip_leaves_nothing_behind(build, old, fix):
    finding, left = build(old, "nonesuch")
    assert (finding.state, left) == ("failed", [])
    assert fix in finding.fix


def test_after_an_editable_install_a_job_imports_its_own_copy_of_the_project(tmp_path):
    packages = tmp_path / "env/lib/python3.11/site-packages"
    for folder in (packages, tmp_path / "env/project/src", tmp_path / "run/code/src"):
        folder.mkdir(parents=True)
        (folder / "ours.py").touch()
    virtualenv_builder.settle_project(tmp_path / "env", ["-e .[dev]"])
    code = f"import site; site.addsitedir({str(packages)!r}); import ours; print(ours.__file__)"
    variables = {"MUSTER_OUTPUT_DIR": f"{tmp_path}/run/output"}
    said = subprocess.check_output([sys.executable, "-Sc", code], env=variables, text=True)
    assert said == f"{tmp_path}/run/code/src/ours.py\n"
