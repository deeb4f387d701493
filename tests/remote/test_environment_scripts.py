import json
import subprocess
from pathlib import Path

import pytest

from jobs.remote import package_versions, virtualenv_builder
from tests.harness.machine import OLD_PYTHON, require

pytestmark = pytest.mark.slow


def run(module, *arguments):
    require(OLD_PYTHON)
    command = [OLD_PYTHON, "-I", module.__file__, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_oldest_python_reports_its_versions():
    result = json.loads(
        run(package_versions, "TF_CPP_MIN_LOG_LEVEL=2", "tensorflow").stdout.partition(
            "muster-result:"
        )[2]
    )
    assert result["found"]["python"].startswith("3.6.")
    assert "No module named 'tensorflow'" in result["errors"]["tensorflow"]


def test_a_shared_build_names_the_folders_that_shut_others_out(tmp_path):
    tmp_path.chmod(0o700)
    done = run(virtualenv_builder, tmp_path / "tf", "shared", "inherit", "--no-index", "pip")
    assert str(tmp_path) in json.loads(done.stdout.partition("muster-result:")[2])["closed"]
    assert Path(tmp_path, "tf").stat().st_mode & 0o777 == 0o755


def test_a_build_never_touches_a_folder_that_exists(tmp_path):
    (tmp_path / "results").touch()
    done = run(virtualenv_builder, tmp_path, "private", "empty", "--no-index", "pip")
    assert done.stderr == f"muster: Cannot make {tmp_path}: File exists.\n"
    assert (tmp_path / "results").exists()
