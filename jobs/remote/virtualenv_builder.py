"""Builds a virtualenv on the login node. A build that does not finish leaves nothing behind.

Usage: python virtualenv_builder.py FOLDER shared|private inherit|empty REQUIREMENT_LINE...
"""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import List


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
    if not run(*pip, "--retries=2", "-r", str(requirements)):
        sys.exit("muster: pip could not install the packages.")
    shutil.rmtree(scratch, ignore_errors=True)


def main(path: str, audience: str, start: str, *lines: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    os.umask(0o022 if audience == "shared" else 0o077)
    folder = Path(path)
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        sys.exit(f"muster: Cannot make {folder}: {error.strerror}.")
    try:
        create(folder)
        if start == "inherit":
            inherit(folder)
        install(folder, list(lines))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    closed = [str(parent) for parent in folder.parents if not parent.stat().st_mode & 0o011]
    print("\nmuster-result:", json.dumps({"closed": closed}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
