import io
import stat
import subprocess
import sys
import tarfile
import unicodedata
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobs.errors import Invalid
from jobs.uploads.entries import find_entry, suggest_entry
from jobs.uploads.intake import Upload, read_project
from jobs.uploads.project import MB, Limits, Project
from tests.uploads.samples import notebook, seeded, tarred, zipped

SMALL = Limits(upload_mb=1, unpacked_mb=2, files=20)
CODE = "# -*- coding: utf-8 -*-\nprint('café')\n"
DATA = b"\xef\xbb\xbfa;b\r\n\xe9;2\r\n"
CLEAN = {"mon modèle.py": CODE.encode(), "données/x.csv": DATA}


def tree(data, name="upload", limits=SMALL):
    with read_project([Upload(name, io.BytesIO(data))], limits) as project:
        return {path: project.read(path) for path in project.files}


def renamed(change):
    return {change(name): data for name, data in CLEAN.items()}


def zipped_with_raw_names(files, encoding):
    """As a tool that does not mark its names as UTF-8 would."""
    raw = [name.encode(encoding) for name in files]
    stand_ins = [str(n) * len(name) for n, name in enumerate(raw, start=1)]
    data = zipped(dict(zip(stand_ins, files.values(), strict=True)))
    for stand_in, name in zip(stand_ins, raw, strict=True):
        data = data.replace(stand_in.encode(), name)
    return data


def link(target):
    return (tarfile.SYMTYPE, target)


def zipped_link(name, target):
    member = zipfile.ZipInfo(name)
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return zipped({"a.py": b"", member: target})


@pytest.mark.parametrize(
    "data",
    [
        CODE.replace("\n", "\r\n").encode("utf-8-sig"),
        CODE.replace("\n", "\r").encode(),
        CODE.replace("\n", "\r\n").encode("utf-16"),
        pytest.param(
            CODE.encode("utf-16-be"),
            marks=pytest.mark.xfail(strict=True, reason="UTF-16 needs its byte order mark"),
        ),
        CODE.encode("cp1252"),
        CODE.replace("utf-8", "utf-16le").encode(),
        CODE.replace("utf-8", "latin-1").encode("latin-1"),
        CODE.replace("utf-8", "mac-roman").encode("mac-roman"),
        CODE.replace("utf-8", "cp1252").encode("utf-16"),
    ],
)
def test_a_script_is_the_same_however_it_was_saved(data):
    assert tree(data, "train.py") == {"train.py": CODE.encode()}


def test_no_break_spaces_from_a_web_page_are_kept_only_in_strings():
    code = "if\xa0x:\n\xa0\xa0print('1\xa0kg')\u200b\n"
    assert tree(code.encode(), "a.py") == {"a.py": "if x:\n  print('1\xa0kg')\n".encode()}


@pytest.mark.parametrize("name", ["train.py.txt", "train.PY", "train", "C:\\Users\\me\\train.py"])
def test_a_lone_script_survives_what_was_done_to_its_name(name):
    assert list(tree(CODE.encode(), name)) == ["train.py"]


MAC = renamed(lambda name: unicodedata.normalize("NFD", f"My project/{name}"))
MAC |= {"__MACOSX/My project/._x.py": b"\0\5", "My project/.DS_Store": b"", "._My project": b""}
ARCHIVES = {
    "zip": zipped(CLEAN),
    "explorer": zipped_with_raw_names(CLEAN, "cp850"),
    "powershell": zipped(renamed(lambda name: f"proj/{name}".replace("/", "\\"))),
    "finder": zipped_with_raw_names(MAC, "utf-8"),
    "mac-tar": tarred(MAC),
    "dot-slash": tarred(renamed(lambda name: f"./{name}"), compression=""),
    "latin-1": tarred(CLEAN, "bz2", format=tarfile.GNU_FORMAT, encoding="latin-1"),
    "checkout": tarred({**CLEAN, ".git/HEAD": b"", ".venv/bin/python": link("/usr/bin/python")}),
}


@pytest.mark.parametrize("maker", ARCHIVES)
def test_an_archive_is_the_same_whoever_made_it_and_its_data_is_untouched(maker):
    assert tree(ARCHIVES[maker]) == CLEAN


def test_a_package_that_imports_itself_by_name_keeps_its_folder():
    files = {"nets/__init__.py": b"", "nets/train.py": b"from nets import layers"}
    assert tree(zipped(files)) == files


def test_links_inside_the_project_become_copies():
    files = {"a.py": b"1", "d/x": b"2", "b.py": link("d/../a.py"), "e": link("d"), "f": link("f")}
    files["d/hard"] = (tarfile.LNKTYPE, "a.py")
    assert tree(tarred(files)) == {
        **dict.fromkeys(["a.py", "b.py", "d/hard", "e/hard"], b"1"),
        **dict.fromkeys(["d/x", "e/x"], b"2"),
    }


REFUSED = {
    "dots": (zipped({"../a.py": b""}), "leads outside"),
    "backslashes": (zipped({"a\\..\\..\\a.py": b""}), "leads outside"),
    "drive": (zipped({"C:/a.py": b""}), "leads outside"),
    "absolute": (tarred({"/a.py": b""}), "leads outside"),
    "hard-link": (tarred({"a": (tarfile.LNKTYPE, "../a")}), "leads outside"),
    "link": (tarred({"data": link("/scratch/me")}), "points outside"),
    "zip-link": (zipped_link("up", "../x"), "points outside"),
    "chain": (tarred({"here": link("."), "up": link("here/..")}), "points outside"),
    "through-link": (tarred({"d": link("e"), "d/a.py": b""}), "both a folder and"),
    "pipe": (tarred({"p": (tarfile.FIFOTYPE, "")}), "device or a pipe"),
    "newline": (zipped({"a\nb.py": b""}), "control character"),
    "large": (b"#" * (MB + 1), "can be 1 MB"),
    "zip-bomb": (zipped({"a": bytes(3 * MB)}), "unpack to 2 MB"),
    "tar-bomb": (tarred({"a": bytes(MB), "b": link("a"), "c": link("a")}), "unpack to 2 MB"),
    "long-header": (tarred({"a" * 2 * MB: b""}), "damaged"),
    "zip-count": (zipped({str(n): b"" for n in range(21)}), "hold 20 files"),
    "tar-count": (tarred({str(n): b"" for n in range(21)}), "hold 20 files"),
    "short-zip": (zipped(CLEAN)[:-30], "cut short"),
    "short-tgz": (tarred(CLEAN)[:-30], "cut short"),
    "short-tar": (tarred({"a.py": b"1", "b.py": b"2"}, "")[:1024], "cut short"),
    "rar": (b"Rar!\x1a\7\0", "cannot read RAR"),
    "image": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a Python script"),
    "batch": (b"#!/bin/bash\n#SBATCH -N 1\npython a.py", "Import a batch file"),
    "empty": (b"", "is empty"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_cannot_be_taken_is_refused_with_the_reason(case):
    data, reason = REFUSED[case]
    with pytest.raises(Invalid, match=reason):
        tree(data)


def test_the_stated_number_of_files_is_allowed():
    assert len(tree(tarred({str(n): b"" for n in range(20)}))) == 20


steps = st.lists(st.sampled_from(["a", "b", "é", ".", "..", "", "C:", "\\"]), max_size=4)
paths = steps.map("/".join)


@seeded
@given(st.dictionaries(paths, st.binary(max_size=4) | paths.map(link), min_size=1, max_size=5))
def test_any_archive_gives_a_tree_inside_the_project_or_a_refusal(files):
    with suppress(Invalid):
        found = tree(tarred(files))
        assert not any({"", ".", ".."} & set(path.split("/")) for path in found)
        assert not any(other.startswith(f"{path}/") for path in found for other in found)
        assert set(found.values()) <= set(files.values())


@seeded
@given(st.sampled_from(["zip", "mac-tar", "latin-1"]), st.integers(4, 250), st.integers(1, 255))
def test_a_damaged_archive_is_refused_or_keeps_its_contents(maker, place, flip):
    data = bytearray(ARCHIVES[maker])
    data[place % len(data)] ^= flip
    with suppress(Invalid):
        assert set(tree(bytes(data), "p.zip").values()) <= set(CLEAN.values())


@pytest.mark.slow
def test_a_notebook_and_its_export_run_as_plain_python(tmp_path):
    cells = notebook(
        "%matplotlib inline\n%env SEED=7",
        "if True:\n    !pip install 'foo\nimport os\nos.path?",
        "%%writefile made.py\nvalue = 2",
        "from __future__ import print_function\nimport made",
        "%%time\ntext = '''\n!kept'''\nrest = (7\n% made.value)",
        "%%bash\nrm -r data",
        "%time display(os.environ['SEED'], text.strip(), rest)",
    )
    export = b"get_ipython().system('ls')\nget_ipython().run_cell_magic('time', '', 'print(1)')\n"
    scripts = tree(cells, "keras.ipynb") | tree(export, "export.py")
    for name, printed in {"keras.ipynb.py": "7 !kept 1\n", "export.py": "1\n"}.items():
        (tmp_path / name).write_bytes(scripts[name])
        assert subprocess.check_output([sys.executable, name], cwd=tmp_path, text=True) == printed
    assert scripts["keras.ipynb"] == cells


@pytest.mark.parametrize("data", [b'{"cells": [', b"[]", b'{"cells": [1]}', notebook()])
def test_a_broken_notebook_is_refused_alone_and_kept_in_a_project(data):
    with pytest.raises(Invalid, match=r"a\.ipynb cannot be run"):
        tree(data, "a.ipynb")
    assert tree(zipped({"a.ipynb": data, "b.py": b""})) == {"a.ipynb": data, "b.py": b""}


MAIN = "if __name__ == '__main__':\n    go()\n"


@pytest.mark.parametrize(
    ("sources", "entry"),
    [
        ({"model.py": MAIN, "train.py": "import model", "setup.py": MAIN}, "train.py"),
        ({"main.py": f"import train\n{MAIN}", "train.py": "model.fit()"}, "main.py"),
        ({"data.py": "", "zoo.py": "import data"}, "zoo.py"),
        (
            {"eval.py": MAIN, "src/train_cifar.py": MAIN, "tests/test_a.py": MAIN},
            "src/train_cifar.py",
        ),
        ({"explore.ipynb.py": "model.fit()", "mnist.py": "model.fit()"}, "mnist.py"),
    ],
)
def test_the_likeliest_entry_is_suggested(sources, entry):
    assert suggest_entry(sources) == entry


@pytest.mark.parametrize("typed", ["src/é.py", ".\\src\\e\u0301.py", "proj/src/é.py", " é.py"])
def test_a_typed_entry_is_found_as_it_was_meant(typed):
    assert find_entry(typed, ["src/é.py", "other.py"], wrapper="proj") == "src/é.py"


def test_code_pasted_with_its_fence_loses_the_fence():
    assert Upload.pasted("```python\r\n  print(1)\r\n```\r\n").contents.read() == b"print(1)\n"


def test_a_virtualenv_of_any_name_is_left_out():
    with Project() as project:
        project.write("train.py", "print(1)")
        project.write("tf env/pyvenv.cfg", "home = /usr/bin")
        project.add_link("tf env/bin/python", "/usr/bin/python3")
        project.settle()
        assert (list(project.files), project.folders) == (["train.py"], set())
        assert project.notes == ["The virtualenv tf env/ was left out."]
