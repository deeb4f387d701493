"""Files and folders on this computer, sent as one upload."""

import hashlib
import io
import json
import os
import posixpath
import re
import secrets
import socket
import tarfile
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from jobs.remote.launcher.entry_points import SHELL_SUFFIXES, first_line_of, is_shell_script
from jobs.static_analysis.code import program_of
from jobs.uploads.intake import LARGEST_SOURCE
from jobs.uploads.names import is_litter
from jobs.uploads.project import Limits
from jobs.uploads.text import decode
from portal.cli.client import git
from portal.cli.client.connection import Failure, Portal
from portal.cli.client.terminal import Progress, say

PIECE = 256 * 1024


def send_code(portal: Portal, route: str, paths: Sequence[Path], fields: dict[str, str]) -> Any:
    """The first path is the script or the project's folder, and the rest go beside it."""
    if not paths:
        return _post(portal, route, fields)
    if missing := [path for path in paths if not path.exists()]:
        raise Failure(f"There is no file or folder called {missing[0]}.")
    paths = [Path(os.path.abspath(path)) for path in paths]
    fields = {"origin": origin_of(str(paths[0])), **fields}
    limits = Limits(**portal.get("/scripts/limits"))
    paths += _code_beside(paths)
    root = Path(os.path.commonpath([paths[0] if paths[0].is_dir() else paths[0].parent, *paths]))
    if record := git.describe(root, paths):
        fields["git"] = json.dumps(record)
    if len(paths) == 1 and paths[0].is_file():
        limits.check_upload(paths[0].stat().st_size)
        with paths[0].open("rb") as file:
            return _post(portal, route, fields, paths[0].name, file)
    if paths[0].is_file():
        fields = {"entry": paths[0].relative_to(root).as_posix(), "name": paths[0].name, **fields}
    if (root / ".gitignore").is_file():
        # It says which of the other files are private.
        paths.append(root / ".gitignore")
    with tempfile.TemporaryFile() as packed:
        _pack(paths, root, limits, packed)
        return _post(portal, route, fields, "project.tar.gz", packed)


def origin_of(place: str) -> str:
    """The same for each upload from one place, so that they become versions of one script."""
    return hashlib.sha256(os.fsencode(f"{socket.gethostname()}:{place}")).hexdigest()


class _Sources(Mapping[str, str]):
    """A folder's source files, each read only when it is asked for."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __getitem__(self, name: str) -> str:
        path = self.folder / name
        try:
            if not name.startswith("..") and path.stat().st_size <= LARGEST_SOURCE:
                return decode(path.read_bytes())
        except (OSError, ValueError):
            pass
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return (path.relative_to(self.folder).as_posix() for path in self.folder.rglob("*.py"))

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _code_beside(paths: Sequence[Path]) -> list[Path]:
    """What the first file imports or, if it is a shell script, the scripts that it names."""
    script, sources = paths[0], _Sources(paths[0].parent)
    is_shell = is_shell_script(script.name, first_line_of(str(script)))
    if not (is_shell or script.suffix == ".py") or script.name not in sources:
        return []
    names = _named_in(script.name, sources) if is_shell else [script.name]
    programs = (program_of(name, sources) for name in names if name.endswith(".py"))
    names += [code.path for program in programs for code in program]
    found = [script.parent / name for name in dict.fromkeys(names)]
    found = [path for path in found if not any(map(path.is_relative_to, paths))]
    if found:
        listed = ", ".join(str(path.relative_to(script.parent)) for path in found)
        say(f"Also sending what {script.name} {'runs' if is_shell else 'imports'}: {listed}")
    return found


def _named_in(shell_script: str, sources: _Sources) -> list[str]:
    """Only scripts in its own folder, or below that."""
    words = dict.fromkeys(map(posixpath.normpath, re.findall(r"[\w./-]+", sources[shell_script])))
    scripts = (word for word in words if word.endswith((".py", *SHELL_SUFFIXES)))
    return [name for name in scripts if not name.startswith("/") and name in sources]


def _pack(paths: Sequence[Path], root: Path, limits: Limits, target: IO[bytes]) -> None:
    members: dict[str, Path] = {}
    size = files = 0
    for given in paths:
        for path in _walk(given):
            # What was named is sent even if it is a link. Links inside a folder stay links.
            source = path.resolve() if path == given else path
            members[f"{root.name or 'project'}/{path.relative_to(root).as_posix()}"] = source
            if not source.is_dir():
                size, files = size + source.lstat().st_size, files + 1
            limits.check_unpacked(size)
            limits.check_count(files)
    with tarfile.open(fileobj=target, mode="w:gz", compresslevel=1) as archive:
        for name, source in members.items():
            archive.add(source, name, recursive=False)
            limits.check_upload(target.tell())


def _walk(path: Path) -> Iterator[Path]:
    yield path
    if path.is_dir():
        for inner in sorted(path.iterdir()):
            if not is_litter(inner.name) and not os.path.exists(inner / "pyvenv.cfg"):
                yield from [inner] if inner.is_symlink() else _walk(inner)


def _post(
    portal: Portal,
    route: str,
    fields: dict[str, str],
    name: str = "",
    file: IO[bytes] | None = None,
) -> Any:
    boundary = secrets.token_hex(16)
    opening = f"--{boundary}\r\nContent-Disposition: form-data; name="
    text = "".join(f'{opening}"{field}"\r\n\r\n{value}\r\n' for field, value in fields.items())
    if file:
        quoted = "".join("_" if letter in '"\\\r\n' else letter for letter in name)
        text += f'{opening}"file"; filename="{quoted}"\r\n\r\n'
    head = text.encode(errors="replace")
    tail = (b"\r\n" if file else b"") + f"--{boundary}--\r\n".encode()
    size = file.seek(0, io.SEEK_END) if file else 0

    def body() -> Iterator[bytes]:
        yield head
        yield from _pieces(file, Progress("Uploading", size)) if file else ()
        yield tail

    headers = {
        "Content-Type": f"multipart/form-data; boundary={boundary}",
        "Content-Length": str(len(head) + size + len(tail)),
    }
    return portal.ask("POST", route, headers, body)


def _pieces(file: IO[bytes], progress: Progress) -> Iterator[bytes]:
    file.seek(0)
    while piece := file.read(min(PIECE, progress.total - progress.done)):
        yield piece
        progress.add(len(piece))
