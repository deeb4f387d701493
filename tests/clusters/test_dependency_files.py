"""Reading requirements.txt and environment.yml as people really write them."""

import pytest

from jobs.clusters import conda_files, input_parsing
from jobs.clusters.requirements_files import Requirements, needs_project

HASHED = "numpy==1.26.4 \\\n    --hash=sha256:aa \\\n    --hash=sha256:bb\n    # via tensorflow\n"
FROZEN = """\
certifi @ file:///home/conda/feedstock_root/build_artifacts/certifi_1725278078093/work/certifi
six @ file:///C:/ci/six_1605187303045/work
rich @ file:///Users/me/Downloads/rich-13.0.1-py3-none-any.whl#sha256=aa
ours @ file:///work/lab/ours-1.0-py3-none-any.whl
mkl_fft==1.3.0
pywin32==306
pywin32==306 ; sys_platform == "win32"
pickle
python-dateutil==2.9
"""
EXPORTED_ON_WINDOWS = """\
name: tf
channels: [defaults]
dependencies:
  - python=3.7.9=h60c2a47_0
  - vs2015_runtime=14.27=h5e58377_2
prefix: C:\\Users\\me\\anaconda3\\envs\\tf
"""


def flattened(text, path="requirements.txt", **files):
    found = Requirements(files, files.__getitem__)
    found.add(text, path)
    assert input_parsing.read_packages("\n".join(["a", *found.lines]))[1:] == found.lines
    return found


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("# all\n\nkeras >= 3, < 4  # new\n", ["keras >= 3, < 4"]),
        (HASHED, ["numpy==1.26.4 --hash=sha256:aa --hash=sha256:bb"]),
        ("# not continued \\\nrich\\", ["rich"]),
        *(
            (line, [line])
            for line in (
                'jax[cuda12]; python_version > "3.9"',
                "--extra-index-url https://example.edu/simple",
                "-f /apps/wheels",
                "-e git+https://example.edu/a.git@v1#egg=a",
                "a @ git+ssh://git@example.edu/a.git",
                "a!=1!2,~=3.1",
            )
        ),
    ],
)
def test_lines_that_pip_can_use_anywhere_are_kept(text, lines):
    found = flattened(text)
    assert (found.lines, found.notes, needs_project(lines)) == (lines, [], False)


def test_a_freeze_of_a_conda_environment_loses_what_only_its_authors_computer_had():
    found = flattened(FROZEN)
    assert found.lines == [
        *("certifi", "six", "rich==13.0.1", FROZEN.split("\n")[3]),
        *('pywin32==306 ; sys_platform == "win32"', "python-dateutil==2.9"),
    ]
    assert "certifi, rich and six" in found.notes[0]
    assert "mkl_fft, pickle and pywin32" in found.notes[1]


def test_included_files_are_written_out_and_paths_start_at_the_projects_root():
    files = {
        "deps/base.txt": "-r gpu.txt\n-c pins.txt\nnumpy\n-r ../../etc/passwd",
        "deps/gpu.txt": "-r base.txt\n--find-links=wheels\n.\\wheels\\a-1-py3-none-any.whl",
        "deps/pins.txt": "",
        "wheels/a-1-py3-none-any.whl": "",
    }
    found = flattened("-rdeps/base.txt\n-e .[dev]\n-e ./gone", **files)
    assert found.lines == [
        *("--find-links ./wheels", "./wheels/a-1-py3-none-any.whl", "-c ./deps/pins.txt"),
        *("numpy", "-e .[dev]"),
    ]
    assert [note.split("`")[1] for note in found.notes] == ["../../etc/passwd", "./gone"]
    assert [line for line in found.lines if not needs_project([line])] == ["numpy"]


@pytest.mark.parametrize(("line", "fix"), [(".[dev]", "Write `-e .`"), ("-e lib", "Build again")])
def test_code_that_a_build_freezes_is_pointed_out(line, fix):
    assert fix in flattened(line, **{"lib/setup.py": ""}).notes[0]


def test_a_version_that_only_pytorchs_index_has_is_pointed_out():
    assert "--extra-index-url" in flattened("torch==2.1.0+cu118").notes[0]


def test_a_line_that_is_almost_a_list_of_packages_is_read_without_stalling():
    line = "a" + "!=1" * 200 + "!1" * 200 + "#"
    assert input_parsing.read_packages(line) == [line]


def test_an_environment_file_becomes_condas_arguments_and_pips_lines():
    found = conda_files.read_buildable(
        "channels: [conda-forge, nodefaults]\nvariables: {SEED: 1}\ndependencies:\n"
        "- python=3.10\n- sel(win): pywin32\n- sel(linux): nccl\n- pip:\n\t- rich\n"
    )
    assert found.arguments == [
        *("--channel=conda-forge", "--override-channels", "python=3.10", "nccl", "pip")
    ]
    assert (found.pip, found.variables) == (["rich"], {"SEED": "1"})
    assert conda_files.read_buildable(found.text) == found


def test_an_export_from_windows_is_made_fit_for_linux():
    found = conda_files.read_conda_file(EXPORTED_ON_WINDOWS)
    assert "vs2015_runtime" in conda_files.fit_for_linux(found)[0]
    assert found.packages == ["python=3.7.9"]


def test_condas_own_list_is_recognised_in_a_requirements_file():
    found = conda_files.read_export(["python=3.8.5=h7579374_1", "rich=13.0=pypi_0"])
    assert (found.packages, found.pip) == (["python=3.8.5=h7579374_1"], ["rich==13.0"])
    assert conda_files.read_export(["rich==13.0", "numpy"]) is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("numpy\nrich", "a list under `dependencies:`"),
        ("dependencies:\n- a\n b: [", "Line 3"),
        ("dependencies: [python=2.7]", "Python 3.6 or newer"),
        ("dependencies: [--prefix=/tmp]", "cannot be one of the dependencies"),
        ("dependencies: [{numpy: 1.2}]", "name=1.2"),
        ("dependencies: [[a]]", "one line of text"),
        ("dependencies: [&a a, *a]", "aliases"),
        ("dependencies: []\nvariables: {'a;b': c}", "NAME: value"),
        pytest.param("dependencies:\n" + "- " * 2000, "not valid YAML", id="deep"),
    ],
)
def test_a_bad_environment_file_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        conda_files.read_buildable(text)
