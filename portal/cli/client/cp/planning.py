"""Which files go where, and which are there already."""

from dataclasses import dataclass, field
from typing import NamedTuple

from portal.cli.client.connection import Failure
from portal.cli.client.cp.sides import Item, Side

# How many of a folder's first files are looked for, to recognise an earlier run's copy.
PROBES = 6


class Copy(NamedTuple):
    source: str
    target: str
    item: Item


@dataclass
class Plan:
    origin: Side
    destination: Side
    overwrite: bool
    copies: list[Copy] = field(default_factory=list)
    empty_folders: list[str] = field(default_factory=list)
    already_there: list[str] = field(default_factory=list)
    in_the_way: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    _targets: set[str] = field(default_factory=set)

    def add(self, source: str, to: str, is_alone: bool) -> None:
        if not (item := self.origin.item(source)):
            raise Failure(f"There is no {self.origin.label(source)}.")
        if item.kind not in ("file", "folder"):
            raise Failure(f"{self.origin.label(source)} is neither a whole file nor a folder.")
        inside = dict(self.origin.tree(source)) if item.kind == "folder" else {}
        name = self.origin.name_of(source)
        is_renamed = is_alone and self._is_new_name(to, name, item, inside)
        target = to if is_renamed else _joined(to, name)
        if target in self._targets:
            raise Failure(f"Two of these would both become {self.destination.label(target)}.")
        self._targets.add(target)
        if item.kind == "file":
            self._add_file(Copy(source, target, item), self.destination.item(target))
        else:
            self._add_folder(source, target, inside)

    def _is_new_name(self, to: str, name: str, item: Item, inside: dict[str, Item]) -> bool:
        """As for cp, except that a second run does not put a folder inside its own copy."""
        last = to.rpartition("/")[2]
        if last in ("", ".", "..", "~"):
            return False
        if not (there := self.destination.item(to)) or there.kind != "folder":
            return True
        if item.kind == "file" or (name not in inside and self.destination.item(f"{to}/{name}")):
            return False
        files = [(path, each) for path, each in inside.items() if each.kind == "file"]
        return last == name or any(self._was_begun(f"{to}/{p}", f) for p, f in files[:PROBES])

    def _was_begun(self, target: str, source: Item) -> bool:
        there = self.destination.item(target)
        return there.is_copy_of(source) if there else self.destination.has_partial(target)

    def _add_folder(self, source: str, target: str, inside: dict[str, Item]) -> None:
        if (top := self.destination.item(target)) and top.kind != "folder":
            raise Failure(f"{self.destination.label(target)} exists, and is not a folder.")
        there = dict(self.destination.tree(target)) if top else {}
        parents = {path.rpartition("/")[0] for path in inside}
        self.empty_folders += [] if inside else [target]
        for path, item in inside.items():
            if item.kind == "file":
                copy = Copy(_joined(source, path), _joined(target, path), item)
                self._add_file(copy, there.get(path))
            elif item.kind != "folder" or item.is_link:
                self.left_out.append(_joined(source, path))
            elif path not in parents:
                self.empty_folders.append(_joined(target, path))

    def _add_file(self, copy: Copy, there: Item | None) -> None:
        if there and there.is_copy_of(copy.item):
            self.already_there.append(copy.target)
        elif there and not self.overwrite:
            self.in_the_way.append(copy.target)
        else:
            self.copies.append(copy)


def _joined(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}"
