"""Lists, reads, packs and deletes inside one run folder. It runs on the login node.

For each line of JSON that it reads, it prints one. For a file or an archive there then follow
as many bytes as that line's `length` says. Each step down a path is opened relative to the last
and refuses a link, so not even a script that swaps a folder for a link can lead it outside.
An archive keeps a link only as a pointer to another of its own members.
"""

import errno
import fcntl
import json
import os
import re
import stat
import sys
import tarfile
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from itertools import islice
from typing import Any, BinaryIO, ContextManager, Dict, Iterator, List, Sequence, Set, Tuple

PIECE = 256 * 1024
MOST_NAMES = 200000
MOST_DEPTH = 100
KINDS = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}
# A named pipe would block an ordinary open for ever.
READING = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
# The folder above may be one that can be entered but not read.
ENTERING = getattr(os, "O_PATH", os.O_RDONLY)
F_SETPIPE_SZ = 1031
END_OF_ARCHIVE = bytes(2 * tarfile.BLOCKSIZE)
WITHHELD = "It may hold a secret, so it is not shown."
NOTE_NAME = "LEFT-OUT-BY-MUSTER.txt"
NOTE_OPENING = "These are on the cluster, but not in this archive. Muster never follows links.\n\n"

Json = Dict[str, Any]
Members = List[Tuple[List[str], os.stat_result]]


class Refused(Exception):
    pass


class RunFolder:
    def __init__(
        self,
        folder: str,
        hidden: List[str],
        out: BinaryIO,
        hidden_paths: Sequence[str] = (),
        hidden_copies: Sequence[Tuple[str, int]] = (),
    ) -> None:
        self.root, self.name = os.path.split(os.path.expanduser(folder).rstrip("/"))
        self.hidden = [local_name(pattern) for pattern in hidden]
        self.hidden_paths = {local_name(path).lower() for path in hidden_paths}
        self.hidden_copies = {(local_name(name).lower(), size) for name, size in hidden_copies}
        self.names_of_copies = {name for name, _ in self.hidden_copies}
        self.out = out
        self.answered = False

    def get(self, path: List[str], request: Json) -> None:
        """A page of a folder's listing, or a range of a file."""
        with self.opened(path) as descriptor:
            found = os.fstat(descriptor)
            if stat.S_ISDIR(found.st_mode):
                self.answer(self.listing(descriptor, path, request["offset"], request["limit"]))
                return
            start, end, _ = slice(request["start"], request["end"]).indices(found.st_size)
            length = max(end - start, 0)
            self.answer({"kind": "file", "size": found.st_size, "start": start, "length": length})
            self.send(descriptor, start, length)

    def listing(self, folder: int, path: List[str], offset: int, limit: int) -> Json:
        names = self.names(folder, path)
        items = [describe(name, found) for name, found in stats(folder, names[offset:][:limit])]
        return {"kind": "folder", "items": items, "count": len(names)}

    def archive(self, path: List[str], request: Json) -> None:
        """A plain tar, whose size is known at the start so that a download can show progress."""
        with self.opened(path) as top:
            members = list(islice(self.walk(top, path), MOST_NAMES + 1))
        if len(members) > MOST_NAMES:
            raise Refused(f"It holds over {MOST_NAMES:,} files. Take it in parts.")
        name = local_name(request["name"])
        ending = self.links_and_note(members, path, name) + END_OF_ARCHIVE
        members = [(at, found) for at, found in members if is_packed(found)]
        headers = [tar_header([name, *at[len(path) :]], found) for at, found in members]
        sizes = [found.st_size if stat.S_ISREG(found.st_mode) else 0 for _, found in members]
        length = sum(map(len, headers)) + sum(size + padding(size) for size in sizes)
        self.answer({"kind": "archive", "length": length + len(ending)})
        for (at, _), header, size in zip(members, headers, sizes):
            self.out.write(header)
            if size:
                with self.opened(at) as descriptor:
                    self.send(descriptor, 0, size)
                self.out.write(bytes(padding(size)))
        self.out.write(ending)

    def links_and_note(self, members: Members, path: List[str], name: str) -> bytes:
        """The links that lead to a member, and a note of the other links and of special files."""
        run_folder = os.path.realpath(os.path.join(self.root, self.name))
        packed = {os.path.join(run_folder, *at) for at, found in members if is_packed(found)}
        entries, left_out = [], []
        for at, found in members:
            inside = at[len(path) :]
            if stat.S_ISLNK(found.st_mode):
                link = os.path.join(run_folder, *at)
                # realpath alone would recurse down a chain of any length.
                target = os.path.realpath(link) if os.path.exists(link) else None
                if target and target in packed:
                    relative = os.path.relpath(target, os.path.dirname(link))
                    entries.append(tar_header([name, *inside], found, relative))
                else:
                    left_out.append(f"{quoted('/'.join(inside))} is {self.describe_link(at)}")
            elif not is_packed(found):
                left_out.append(f"{quoted('/'.join(inside))} is neither a file nor a folder")
        if left_out:
            taken = {at[-1] for at, _ in members if len(at) == len(path) + 1}
            entries.append(note_entry(name, taken, left_out, members[0][1]))
        return b"".join(entries)

    def describe_link(self, path: List[str]) -> str:
        with suppress(OSError), self.parent_of(path) as parent:
            return f"a link to {quoted(os.readlink(path[-1], dir_fd=parent))}"
        return "a link"

    def delete(self, path: List[str], request: Json) -> None:
        with suppress(FileNotFoundError), self.parent_of(path) as parent:
            remove(parent, self.name_of(path))
        self.answer({"kind": "deleted"})

    def walk(self, top: int, path: List[str]) -> Iterator[Tuple[List[str], os.stat_result]]:
        found = os.fstat(top)
        yield path, found
        if not stat.S_ISDIR(found.st_mode):
            return
        for name, inner in stats(top, self.names(top, path)):
            if stat.S_ISDIR(inner.st_mode):
                with step(top, name, len(path)) as folder:
                    yield from self.walk(folder, [*path, name])
            else:
                yield [*path, name], inner

    def names(self, folder: int, path: List[str]) -> List[str]:
        names = {name for name in os.listdir(folder) if not self.hides([*path, name])}
        alike = [name for name in names if name.lower() in self.names_of_copies]
        copies = {name for name, found in stats(folder, alike) if self.is_copy(name, found)}
        return sorted(names - copies, key=natural_order)

    def is_copy(self, name: str, found: os.stat_result) -> bool:
        return stat.S_ISREG(found.st_mode) and (name.lower(), found.st_size) in self.hidden_copies

    def hides(self, path: List[str]) -> bool:
        # Some file systems ignore case.
        name = "/".join(path).lower()
        return name in self.hidden_paths or any(fnmatchcase(name, each) for each in self.hidden)

    @contextmanager
    def opened(self, path: List[str]) -> Iterator[int]:
        if self.hides(path):
            raise Refused(WITHHELD)
        with self.parent_of(path) as parent, step(parent, self.name_of(path), len(path)) as found:
            if self.is_copy(self.name_of(path), os.fstat(found)):
                raise Refused(WITHHELD)
            yield found

    def parent_of(self, path: List[str]) -> ContextManager[int]:
        return self.opened(path[:-1]) if path else closing(os.open(self.root or ".", ENTERING))

    def name_of(self, path: List[str]) -> str:
        return path[-1] if path else self.name

    def send(self, descriptor: int, start: int, length: int) -> None:
        end = start + length
        while start < end:
            piece = os.pread(descriptor, min(PIECE, end - start), start)
            if not piece:
                raise Refused("A file shrank while it was being read.")
            self.out.write(piece)
            start += len(piece)

    def answer(self, reply: Json) -> None:
        self.out.write(json.dumps(reply).encode() + b"\n")
        self.out.flush()
        self.answered = True


@contextmanager
def closing(descriptor: int) -> Iterator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def step(parent: int, name: str, depth: int) -> Iterator[int]:
    if depth > MOST_DEPTH:
        raise Refused(f"Its folders are nested over {MOST_DEPTH} deep.")
    with closing(os.open(name, READING, dir_fd=parent)) as descriptor:
        if kind_of(os.fstat(descriptor)) == "other":
            raise Refused("It is neither a file nor a folder.")
        yield descriptor


def remove(parent: int, name: str, depth: int = 0) -> None:
    if kind_of(os.lstat(name, dir_fd=parent)) != "folder":
        os.unlink(name, dir_fd=parent)
        return
    with step(parent, name, depth) as folder:
        with suppress(PermissionError):
            os.fchmod(folder, 0o700)
        for inner in os.listdir(folder):
            with suppress(FileNotFoundError):
                remove(folder, inner, depth + 1)
    os.rmdir(name, dir_fd=parent)


def stats(folder: int, names: List[str]) -> Iterator[Tuple[str, os.stat_result]]:
    for name in names:
        try:
            yield name, os.lstat(name, dir_fd=folder)
        except FileNotFoundError:
            continue


def describe(name: str, found: os.stat_result) -> Json:
    text = os.fsencode(name).decode(errors="replace")
    # A name that is not UTF-8 cannot be asked for again. Its folder's archive still holds it.
    kind = kind_of(found) if text.encode() == os.fsencode(name) else "other"
    size = found.st_size if kind == "file" else None
    return {"name": text, "kind": kind, "size": size, "modified": found.st_mtime}


def natural_order(name: str) -> Tuple[str, str]:
    """So that ckpt-9 comes before ckpt-10."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name.lower()), name


def kind_of(found: os.stat_result) -> str:
    return KINDS.get(stat.S_IFMT(found.st_mode), "other")


def is_packed(found: os.stat_result) -> bool:
    return kind_of(found) in ("file", "folder")


def tar_header(path: List[str], found: os.stat_result, target: str = "") -> bytes:
    member = tarfile.TarInfo(tar_name("/".join(path)))
    member.mode, member.mtime = found.st_mode & 0o777, int(found.st_mtime)
    if stat.S_ISDIR(found.st_mode):
        member.type = tarfile.DIRTYPE
    elif target:
        member.type, member.linkname = tarfile.SYMTYPE, tar_name(target)
    else:
        member.size = found.st_size
    return member.tobuf(tarfile.PAX_FORMAT, "utf-8", "surrogateescape")


def note_entry(top: str, taken: Set[str], lines: List[str], folder: os.stat_result) -> bytes:
    name = NOTE_NAME
    while name in taken:
        name = f"_{name}"
    text = (NOTE_OPENING + "".join(f"{line}\n" for line in lines)).encode()
    member = tarfile.TarInfo(tar_name(f"{top}/{name}"))
    member.size, member.mtime = len(text), int(folder.st_mtime)
    header = member.tobuf(tarfile.PAX_FORMAT, "utf-8", "surrogateescape")
    return header + text + bytes(padding(len(text)))


def tar_name(name: str) -> str:
    return os.fsencode(name).decode(errors="surrogateescape")


def quoted(name: str) -> str:
    """On one line, whatever it holds."""
    return json.dumps(os.fsencode(name).decode(errors="replace"), ensure_ascii=False)


def padding(size: int) -> int:
    return -size % tarfile.BLOCKSIZE


def local_name(name: str) -> str:
    """Python 3.6 takes names for ASCII when, as over SSH, no locale is set."""
    return os.fsdecode(name.encode())


def steps_of(path: str) -> List[str]:
    steps = [local_name(name) for name in path.split("/") if name]
    if len(steps) > MOST_DEPTH or "\0" in path or {".", ".."} & set(steps):
        raise FileNotFoundError
    return steps


def refusal(error: Exception) -> Json:
    if isinstance(error, (FileNotFoundError, NotADirectoryError)):
        return {"kind": "missing"}
    code = getattr(error, "errno", None)
    if code == errno.ELOOP:
        return {"kind": "refused", "message": "It is a link, and Muster never follows links."}
    return {"kind": "refused", "message": os.strerror(code) + "." if code else str(error)}


def serve(request: Json, out: BinaryIO) -> None:
    paths, copies = request.get("hidden_paths", ()), request.get("hidden_copies", ())
    folder = RunFolder(local_name(request["folder"]), request["hidden"], out, paths, copies)
    actions = {"get": folder.get, "archive": folder.archive, "delete": folder.delete}
    try:
        actions[request["action"]](steps_of(request["path"]), request)
    except (OSError, Refused) as error:
        # Once bytes are flowing, stopping short of their length is the only way left to say no.
        if folder.answered:
            raise
        folder.answer(refusal(error))
    out.flush()


def widen(*pipes: int) -> None:
    """With the usual 64 kB, this program and sshd would wake each other for every packet."""
    for pipe in pipes if sys.platform == "linux" else ():
        with suppress(OSError):
            fcntl.fcntl(pipe, F_SETPIPE_SZ, 1024**2)


if __name__ == "__main__":
    widen(1)
    for line in sys.stdin.buffer:
        serve(json.loads(line), sys.stdout.buffer)
