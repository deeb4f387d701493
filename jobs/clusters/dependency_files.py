"""The files in which a project lists its packages, as one person may read them."""

import posixpath
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from jobs import access
from jobs.clusters import conda_files
from jobs.clusters.requirements_files import Requirements, folders_above, logical_lines
from jobs.errors import NotFound, invalid
from jobs.hashing import digest_of
from jobs.models import ScriptVersion, User
from jobs.scripts import store
from jobs.uploads.text import decode

MAX_BYTES = 400_000
MAX_OFFERED = 3
FOR_PIP = re.compile(r"(?i)requirements?([_.-][\w.-]{1,40})?\.txt")
FOR_CONDA = re.compile(r"(?i)(environment|env|conda)([_.-][\w.-]{1,40})?\.ya?ml")
USUAL = ("requirements.txt", "environment.yml", "environment.yaml")


@dataclass(frozen=True)
class Dependencies:
    """`text` is for the build form's box: a requirements file or, for conda, YAML."""

    text: str
    for_conda: bool
    notes: tuple[str, ...]

    @property
    def digest(self) -> str:
        return digest_of(self.text)


class _Readable(NamedTuple):
    version: ScriptVersion
    # A version's id alone could be used again, after a delete.
    archive: Path
    withheld: frozenset[str]


def files_in(version: ScriptVersion, user: User, entry: str = "") -> list[str]:
    """Beside the file to run or above it. The usual names hide such as requirements-dev.txt."""
    folders = {folder: n for n, folder in enumerate(folders_above(entry or version.entry or "x"))}
    near = [path for path in version.files if posixpath.dirname(path) in folders]
    if not (version.digest and (found := [path for path in near if _is_listing(path, version)])):
        return []
    withheld = access.files_withheld_from(user, version)
    found = [path for path in found if path not in withheld]
    found = [path for path in found if posixpath.basename(path).lower() in USUAL] or found
    found.sort(key=lambda path: (folders[posixpath.dirname(path)], is_for_conda(path), path))
    return found[:MAX_OFFERED]


def is_for_conda(path: str) -> bool:
    return path.lower().endswith((".yml", ".yaml"))


def read(version: ScriptVersion, user: User, path: str) -> Dependencies:
    """Raise Invalid if it cannot be understood."""
    withheld = access.files_withheld_from(user, version)
    if path not in version.files or path in withheld or not _is_listing(path, version):
        raise NotFound("The script has no such list of packages.")
    try:
        return _dependencies(_Readable(version, version.archive, withheld), path)
    except ValueError as error:
        raise invalid("", f"{path} cannot be read. {error}") from None


def _is_listing(path: str, version: ScriptVersion) -> bool:
    name = posixpath.basename(path)
    return bool(version.files[path] and (FOR_PIP.fullmatch(name) or FOR_CONDA.fullmatch(name)))


@lru_cache(maxsize=32)
def _dependencies(project: _Readable, path: str) -> Dependencies:
    text = _text_of(project, path)
    files = project.version.files.keys() - project.withheld
    pip = Requirements(files, lambda included: _text_of(project, included))
    if is_for_conda(path):
        conda: conda_files.CondaFile | None = conda_files.read_conda_file(text)
    else:
        conda = conda_files.read_export(list(logical_lines(text)))
    pip.add("\n".join(conda.pip) if conda else text, path)
    if not conda:
        return Dependencies("\n".join(pip.lines), False, tuple(pip.notes))
    conda.pip = pip.lines
    notes = conda_files.fit_for_linux(conda)
    return Dependencies(conda.text, True, (*notes, *pip.notes))


def _text_of(project: _Readable, path: str) -> str:
    if project.version.files.get(path, 0) > MAX_BYTES:
        raise ValueError(f"It is larger than {MAX_BYTES // 1000} kB.")
    try:
        data = store.bytes_of(project.version, path)
    except FileNotFoundError:
        raise ValueError("The portal has lost its copy of the code. Upload it again.") from None
    if data is None:
        raise ValueError("It is a folder.")
    return decode(data)
