"""What is at a path, on this computer or on a cluster. Names are text, as the API writes them."""

import json
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import quote

from jobs.remote.disk_paths import as_name, as_text, in_places, is_partial, target_of
from portal.cli.client.connection import Failure, Portal, Refused


class Item(NamedTuple):
    kind: str
    size: int = 0
    modified: float = 0
    # It differs once the file has changed.
    version: str = ""
    executable: bool = False
    is_link: bool = False

    def is_copy_of(self, source: "Item") -> bool:
        """By size and time, as rsync judges. Some file systems keep only whole seconds."""
        slack = 2 if self.modified % 1 == 0 else 0.002
        alike = (self.kind, self.size) == (source.kind, source.size)
        return alike and abs(self.modified - source.modified) < slack


class ThisComputer:
    def item(self, path: str) -> Item | None:
        try:
            found = os.lstat(as_name(path))
        except (FileNotFoundError, NotADirectoryError):
            return None
        if is_link := stat.S_ISLNK(found.st_mode):
            with suppress(OSError):
                found = os.stat(as_name(path))
        kind = {stat.S_IFREG: "file", stat.S_IFDIR: "folder"}.get(stat.S_IFMT(found.st_mode))
        kind = "partial" if kind == "file" and is_partial(path) else kind or "other"
        runs = os.name == "posix" and bool(found.st_mode & stat.S_IXUSR)
        return Item(kind, found.st_size, found.st_mtime, version_of(found), runs, is_link)

    def tree(self, path: str, above: str = "") -> Iterator[tuple[str, Item]]:
        for name in map(as_text, sorted(os.listdir(as_name(path)))):
            if item := self.item(f"{path}/{name}"):
                yield above + name, item
                if item.kind == "folder" and not item.is_link:
                    yield from self.tree(f"{path}/{name}", f"{above}{name}/")

    def has_partial(self, path: str) -> bool:
        folder, name = os.path.split(as_name(path))
        return os.path.isdir(folder) and name in map(target_of, os.listdir(folder))

    def make_folder(self, path: str) -> None:
        os.makedirs(as_name(path), exist_ok=True)

    def name_of(self, path: str) -> str:
        return os.path.basename(os.path.abspath(path))

    def label(self, path: str) -> str:
        return printable(path)


class Cluster:
    def __init__(self, portal: Portal, name: str) -> None:
        self.portal, self.name = portal, name
        self.route = f"/clusters/{name}"

    def expanded(self, path: str) -> str:
        """Or a quoted $SCRATCH would make a folder of that name at home."""
        if not path.startswith("$"):
            return path
        places = reversed(self.portal.get(f"{self.route}/files/places"))
        if (whole := in_places(path, {each["name"]: each["path"] for each in places})) == path:
            variable = printable(path.partition("/")[0])
            raise Failure(f"{variable} is none of your places on {self.name}. Give the full path.")
        return whole

    def item(self, path: str) -> Item | None:
        found = self._stat(path)
        if found["kind"] == "denied":
            raise Failure(f"You may not enter the folder that holds {self.label(path)}.")
        return None if found["kind"] == "missing" else _item(found)

    def tree(self, path: str) -> Iterator[tuple[str, Item]]:
        with self.portal.open("GET", f"{self.route}/files/tree?path={quote(path)}") as response:
            text = b"".join(iter(lambda: self.portal.piece_of(response), b""))
        for entry in map(json.loads, text.splitlines()):
            # The cluster chose these names, so none is trusted to stay inside the folder.
            if not is_plain(entry["name"]):
                raise Failure(f"{entry['name']!r} cannot be a file's name on this computer.")
            yield entry["name"], _item(entry)

    def has_partial(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        query = f"path={quote(folder)}&search={quote(f'.{name[:200]}.')}"
        with suppress(Refused):
            items = self.portal.get(f"{self.route}/files?{query}")["items"]
            return any(item["upload_of"] == name for item in items)
        return False

    def make_folder(self, path: str) -> None:
        found = self.item(path)
        if not (found and found.kind == "folder"):
            self.portal.post(f"{self.route}/files/folders", {"path": path})

    def name_of(self, path: str) -> str:
        name: str = self._stat(path)["path"].rpartition("/")[2]
        if not is_plain(name):
            raise Failure(f"Choose a file or a folder inside {self.label(path)}.")
        return name

    def label(self, path: str) -> str:
        return f"{self.name}:{printable(path)}"

    def _stat(self, path: str) -> Any:
        return self.portal.get(f"{self.route}/files/stat?path={quote(path)}")


Side = ThisComputer | Cluster


def version_of(found: os.stat_result) -> str:
    """With the time of the last change, which no `touch` or `cp -p` can set back."""
    return f"{found.st_size}-{found.st_mtime_ns}-{found.st_ctime_ns}"


def is_plain(name: str) -> bool:
    path = as_name(name)
    forbidden = "\0" if os.name == "posix" else "\0\\:"
    return not ({"", ".", ".."} & set(path.split("/")) or set(forbidden) & set(path))


def printable(path: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in path)


def _item(entry: dict[str, Any]) -> Item:
    modified = entry["modified"]
    if isinstance(modified, str):
        modified = datetime.fromisoformat(modified).timestamp()
    facts = entry["version"], entry["executable"], bool(entry["link"])
    return Item(entry["kind"], entry["size"] or 0, modified, *facts)
