"""Unpacks an archive on the login node. jobs/remote/operation.py runs it.

It is unpacked in a hidden folder, which takes its final name only when all is well. Links are made
last, so that nothing is ever written through one.
"""

import errno
import importlib
import os
import re
import shutil
import stat
import struct
import tarfile
import zipfile
import zlib
from contextlib import contextmanager, suppress
from itertools import chain
from typing import IO, Dict, Iterator, List

from jobs.remote.operation import (
    MORE_ROOM,
    Failed,
    Json,
    Progress,
    in_units,
    native,
    put_in_place,
    require_free,
    say,
    workspace,
)

PIECE = 1024**2
APPLE_DOUBLE = b"\x00\x05\x16\x07"
COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ": "lzma"}
UNREAD = {b"7z\xbc\xaf": "7z", b"Rar!\x1a": "RAR", b"\x28\xb5\x2f\xfd": "Zstandard"}
DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, struct.error, EOFError, ValueError)
FORMATS = "Muster unpacks zip and tar archives, and files compressed with gzip, bzip2 or xz."
RENAME = "Choose another name to unpack it to."


class Tree:
    """The folder that is being filled."""

    def __init__(self, root: str, archive: IO[bytes]) -> None:
        self.root, self.archive = root, archive
        self.archive_size = os.fstat(archive.fileno()).st_size
        self.files = self.size = 0
        self.left_out: List[str] = []
        self._links: Dict[str, str] = {}

    def add_folder(self, name: str) -> None:
        os.makedirs(self._path_of(name), exist_ok=True)

    def add_file(self, name: str, contents: IO[bytes], mode: int = 0) -> None:
        """macOS adds a ._cat.jpg for each cat.jpg, which a data loader would take for an image."""
        start = contents.read(len(APPLE_DOUBLE))
        if not (start == APPLE_DOUBLE and os.path.basename(name).startswith("._")):
            self.write(self._cleared(name), contents, mode, start)

    def add_link(self, name: str, target: str) -> None:
        self._links[self._cleared(name)] = native(target)

    def add_hard_link(self, name: str, original: str) -> None:
        source = self._path_of(original)
        if source in self._links:
            self._links[self._cleared(name)] = self._links[source]
        elif not os.path.isfile(source):
            self.left_out.append(name)
        elif source != self._path_of(name):
            path = self._cleared(name)
            try:
                os.link(source, path)
            except OSError:
                shutil.copy(source, path)
            self.files += 1

    def write(self, path: str, contents: IO[bytes], mode: int = 0, start: bytes = b"") -> None:
        rights = 0o777 if mode & stat.S_IXUSR else 0o666
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, rights), "wb") as file:
            for piece in chain([start], iter(lambda: contents.read(PIECE), b"")):
                self.size += file.write(piece)
                Progress.count(self.archive.tell(), self.archive_size, f", {self.files:,} files")
        self.files += 1

    def finish(self, name: str) -> str:
        """Return the top. An archive's only folder is not put inside another of its name."""
        inner = os.path.join(self.root, name)
        is_wrapped = os.listdir(self.root) == [name] and os.path.isdir(inner)
        is_wrapped = is_wrapped and all(path.startswith(f"{inner}/") for path in self._links)
        top = inner if is_wrapped else self.root
        for path, target in self._links.items():
            with suppress(FileExistsError, FileNotFoundError):
                os.symlink(target, path)
        inside = os.path.join(os.path.realpath(top), "")
        strays = [
            path
            for path in self._links
            if not (os.path.islink(path) and f"{os.path.realpath(path)}/".startswith(inside))
        ]
        for path in filter(os.path.islink, strays):
            os.remove(path)
        self.left_out += [os.path.relpath(path, top) for path in strays]
        return top

    def _cleared(self, name: str) -> str:
        """As with tar, a later member replaces an earlier one of the same name."""
        path = self._path_of(name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        self._links.pop(path, None)
        with suppress(FileNotFoundError):
            os.remove(path)
        return path

    def _path_of(self, name: str) -> str:
        parts = [part for part in native(name).split("/") if part not in ("", ".")]
        if ".." in parts:
            raise Failed(
                f"The archive holds {name[:200]}, which leads outside its folder.",
                "Nothing was unpacked. Make the archive again from inside the folder.",
            )
        return os.path.join(self.root, *parts)


def untar(source: IO[bytes], tree: Tree) -> None:
    archive = tarfile.TarFile(fileobj=source, encoding="utf-8")
    for member in iter(archive.next, None):
        # It keeps every header, and a data set may have millions.
        archive.members.clear()  # type: ignore[attr-defined]
        contents = archive.extractfile(member) if member.isfile() else None
        if contents:
            tree.add_file(member.name, contents, member.mode)
        elif member.isdir():
            tree.add_folder(member.name)
        elif member.issym():
            tree.add_link(member.name, member.linkname)
        elif member.islnk():
            tree.add_hard_link(member.name, member.linkname)
        else:
            tree.left_out.append(member.name)
    # tarfile takes a damaged or missing header for the end, and a checksum comes last of all.
    if source.tell() < archive.offset + tarfile.BLOCKSIZE:
        raise EOFError("it has no proper end")
    for piece in iter(lambda: source.read(PIECE), b""):
        if piece.strip(b"\0"):
            raise EOFError("a header is damaged")


def unzip(source: IO[bytes], tree: Tree) -> None:
    with zipfile.ZipFile(source) as archive:
        members = [each for each in archive.infolist() if not each.filename.startswith("__MACOSX/")]
        _require_room(sum(member.file_size for member in members), tree.root)
        for member in members:
            name, mode = _zipped_name(member), member.external_attr >> 16
            if member.flag_bits & 1:
                raise Failed("This zip has a password.", "Make it again without one.")
            if name.endswith("/"):
                tree.add_folder(name)
                continue
            with archive.open(member) as contents:
                if stat.S_ISLNK(mode):
                    tree.add_link(name, contents.read(4000).decode("utf-8", "surrogateescape"))
                else:
                    tree.add_file(name, contents, mode)


def _zipped_name(member: zipfile.ZipInfo) -> str:
    """macOS and Linux write UTF-8 without saying so, and some Windows tools write backslashes."""
    name = member.filename
    if not member.flag_bits & 0x800:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return name.replace("\\", "/")


def _require_room(size: int, folder: str) -> None:
    disk = shutil.disk_usage(folder)
    if disk.total and size > disk.free:
        cause = f"It unpacks to {in_units(size)}, and the disk has {in_units(disk.free)} free."
        raise Failed(cause, MORE_ROOM)


def _decompressed(archive: IO[bytes], start: bytes) -> IO[bytes]:
    for mark, library in COMPRESSIONS.items():
        if start.startswith(mark):
            try:
                stream: IO[bytes] = importlib.import_module(library).open(archive)
            except ImportError:
                cause = f"The login node's Python was built without {library}."
                raise Failed(cause, "Make a .tar.gz or a zip.") from None
            return stream
    return archive


def _is_tar(source: IO[bytes]) -> bool:
    block = source.read(tarfile.BLOCKSIZE)
    source.seek(0)
    with suppress(tarfile.HeaderError):
        return bool(tarfile.TarInfo.frombuf(block, "utf-8", "surrogateescape"))
    return False


def unpack(archive: IO[bytes], archive_name: str, tree: Tree, name: str) -> str:
    """Return the file or folder that it made."""
    start = archive.read(8)
    archive.seek(0)
    source = _decompressed(archive, start)
    is_tar = _is_tar(source)
    if is_tar or start.startswith((b"PK\x03\x04", b"PK\x05\x06", b"PK\x07\x08")):
        os.mkdir(tree.root)
        (untar if is_tar else unzip)(source, tree)
        return tree.finish(name)
    if source is not archive:
        if re.search(r"(?i)\.(tar\.\w+|tgz|tbz2?|txz)$", archive_name):
            raise EOFError("it holds no tar archive")
        tree.write(tree.root, source)
        return tree.root
    for mark, kind in UNREAD.items():
        if start.startswith(mark):
            raise Failed(f"{archive_name} is a {kind} archive.", FORMATS)
    if start.lstrip().startswith(b"<"):
        raise Failed(f"{archive_name} is a web page, not an archive.", "Fetch the file itself.")
    raise Failed(f"{archive_name} is not an archive.", FORMATS)


@contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        yield
    except NotImplementedError:
        cause = f"{name} uses a compression that Python cannot read, such as Deflate64."
        raise Failed(cause, "Make it again with ordinary Deflate, or make a .tar.gz.") from None
    except (FileExistsError, IsADirectoryError, NotADirectoryError) as error:
        clash = os.path.basename(error.filename)
        cause = f"In {name}, {clash} or a folder above it is both a file and a folder."
        raise Failed(cause, "Make the archive again.") from None
    except Exception as error:
        # gzip and bz2 raise an OSError with no number, and zipfile seeks to where it is told.
        is_damage = isinstance(error, OSError) and error.errno in (None, errno.EINVAL)
        if not (is_damage or isinstance(error, DAMAGE) or type(error).__name__ == "LZMAError"):
            raise
        fix = "Nothing was unpacked. Upload or fetch it again."
        raise Failed(f"{name} is damaged or cut short.", fix, str(error)[:500]) from None


def run(request: Json) -> Json:
    path, target = request["path"], request["into"]
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise Failed(f"{path} is not a file.", "Choose an archive.")
    require_free(target, RENAME)
    say(f"Unpacking {path}")
    with open(path, "rb") as archive, workspace(target, "unpacking") as folder:
        try:
            tree = Tree(os.path.join(folder, "contents"), archive)
            _remove(tree.root)  # from an operation that was killed
            with _explaining(os.path.basename(path)):
                made = unpack(archive, os.path.basename(path), tree, os.path.basename(target))
            put_in_place(made, target, RENAME)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
    say(f"Made {target} ({in_units(tree.size)}).")
    return {
        "files": tree.files,
        "size": tree.size,
        "is_folder": os.path.isdir(target),
        "left_out": [name[:200] for name in tree.left_out[:5]],
        "left_out_count": len(tree.left_out),
    }


def _remove(path: str) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(FileNotFoundError):
        os.remove(path)
