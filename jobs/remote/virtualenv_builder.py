"""Builds a virtualenv on the login node. A build that does not finish leaves nothing behind.

Usage: python virtualenv_builder.py FOLDER shared|private inherit|empty|existing [LINE...]

With no lines, it takes those of the requirements.txt beside this file. Their relative paths are in
FOLDER-project, if there is one. `existing` installs into an environment that conda has just made.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import List

# `-e .` would otherwise give every job the project as it was on the day of the build.
JOBS_OWN_CODE = (
    "import os, sys; output = os.environ.get('MUSTER_OUTPUT_DIR'); "
    "output and sys.path.insert(0, os.path.join(os.path.dirname(output), {!a}))\n"
)


def run(*command: str) -> bool:
    print("$", *command, flush=True)
    return subprocess.call(command) == 0


def create(folder: Path) -> None:
    # Debian's Python has no venv module of its own that works.
    for module in ("venv", "virtualenv"):
        if run(sys.executable, "-m", module, str(folder)):
            return
    sys.exit("muster: This Python cannot make a virtualenv. Load another in the set-up lines.")


def inherit(folder: Path) -> None:
    """As --system-site-packages does, but also where this Python is a virtualenv's."""
    places = [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
    lines = "".join(f"import site; site.addsitedir({place!a})\n" for place in places)
    for packages in folder.glob("lib/python*/site-packages"):
        (packages / "inherited.pth").write_text(lines)


def install(folder: Path, lines: List[str]) -> None:
    requirements, scratch = folder / "requirements.txt", folder / "unpacking"
    requirements.write_text("\n".join(lines) + "\n", encoding="utf-8")
    # A framework overflows a small /tmp, and pip's cache would count against a home quota.
    scratch.mkdir()
    os.environ.update(TMPDIR=str(scratch), PIP_NO_CACHE_DIR="off", PYTHONUNBUFFERED="1")
    pip = [str(folder / "bin/python"), "-m", "pip", "install", "--disable-pip-version-check"]
    # The pip that comes with an old Python cannot see manylinux2010 and later wheels.
    if sys.version_info < (3, 9) and "--no-index" not in lines:
        run(*pip, "--retries=1", "--upgrade", "pip")
    if (folder / "project").is_dir():
        # pip looks for some paths beside the list, and for others in the working folder.
        os.chdir(folder / "project")
        requirements = shutil.copyfile(requirements, folder / "project/muster-requirements.txt")
    if not run(*pip, "--retries=2", "-r", str(requirements)):
        sys.exit("muster: pip could not install the packages.")
    shutil.rmtree(scratch, ignore_errors=True)


def settle_project(folder: Path, lines: List[str]) -> None:
    """Only an editable install needs the project's files after the build."""
    project = folder / "project"
    editable = [line for line in lines if line.startswith(("-e", "--editable"))]
    is_itself = any(re.match(r"(-e|--editable)[ =]?\./?(\[|$)", line) for line in editable)
    if not editable:
        shutil.rmtree(project, ignore_errors=True)
    # What was compiled is only in this copy.
    elif is_itself and project.is_dir() and not any(project.rglob("*.so")):
        line = JOBS_OWN_CODE.format("code/src" if (project / "src").is_dir() else "code")
        for packages in folder.glob("lib/python*/site-packages"):
            # Last by name, so that it comes before what easy-install.pth adds.
            (packages / "zz-muster-project.pth").write_text(line)


def main(path: str, audience: str, start: str, *lines: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    os.umask(0o022 if audience == "shared" else 0o077)
    folder, beside = Path(path), Path(__file__).with_name("requirements.txt")
    wanted = list(lines) or beside.read_text(encoding="utf-8").split("\n")
    try:
        folder.mkdir(parents=True, exist_ok=start == "existing")
    except OSError as error:
        sys.exit(f"muster: Cannot make {folder}: {error.strerror}.")
    try:
        if start != "existing":
            create(folder)
        if start == "inherit":
            inherit(folder)
        if os.path.isdir(path + "-project"):
            os.rename(path + "-project", folder / "project")
        install(folder, wanted)
        settle_project(folder, wanted)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    closed = [str(parent) for parent in folder.parents if not parent.stat().st_mode & 0o011]
    print("\nmuster-result:", json.dumps({"closed": closed}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
