"""Builds a conda environment on the login node. A build that does not finish leaves nothing behind.

Usage: python conda_builder.py FOLDER shared|private, with the channels and packages in the
arguments.json beside this file.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import List

# `conda init` leaves these off a batch shell's PATH.
INSTALLATIONS = ("~/miniforge3", "~/miniconda3", "~/anaconda3", "~/mambaforge", "/opt/conda")


def find_conda() -> str:
    names = ["mamba", "conda", "micromamba"]
    names += [os.environ.get(variable, "") for variable in ("CONDA_EXE", "MAMBA_EXE")]
    names += ["~/.local/bin/micromamba", *(folder + "/bin/conda" for folder in INSTALLATIONS)]
    for name in names:
        program = shutil.which(os.path.expanduser(name))
        if program:
            return program
    sys.exit("muster: The set-up gives no conda, mamba or micromamba. Load a module that has one.")


def create(folder: Path, downloads: Path, arguments: List[str]) -> None:
    # The usual cache counts against a home quota, and its files may be closed to the lab.
    os.environ.setdefault("CONDA_PKGS_DIRS", str(downloads))
    os.environ.update(CONDA_ALLOW_SOFTLINKS="false", PYTHONUNBUFFERED="1")
    conda = find_conda()
    command = [conda, "create", "--yes", "--prefix", str(folder)]
    if os.path.basename(conda) == "conda":
        command.append("--quiet")  # Or it draws progress bars. Mamba's would hide everything.
    print("$", *command, *arguments, flush=True)
    if subprocess.call(command + arguments):
        sys.exit(f"muster: {os.path.basename(conda)} could not install the packages.")
    if subprocess.call(
        [str(folder / "bin/python"), "-c", "import sys; exit(sys.version_info < (3, 6))"]
    ):
        sys.exit("muster: These packages bring a Python older than 3.6, which jobs need.")


def main(path: str, audience: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    os.umask(0o022 if audience == "shared" else 0o077)
    folder, downloads = Path(path), Path(path + "-downloads")
    arguments = json.loads(Path(__file__).with_name("arguments.json").read_text())
    if os.path.lexists(path):
        sys.exit(f"muster: Cannot make {folder}: File exists.")
    try:
        downloads.mkdir(parents=True)
    except OSError as error:
        sys.exit(f"muster: Cannot make {downloads}: {error.strerror}.")
    try:
        create(folder, downloads, arguments)
        folder.chmod(0o755 if audience == "shared" else 0o700)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    finally:
        shutil.rmtree(downloads, ignore_errors=True)
    result = {
        "closed": [str(parent) for parent in folder.parents if not parent.stat().st_mode & 0o011],
        "activation": sorted({each.suffix for each in folder.glob("etc/conda/activate.d/*")}),
    }
    print("\nmuster-result:", json.dumps(result), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
