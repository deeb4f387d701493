"""A project's paths as nested folders, cut down to what a page can show."""

from collections.abc import Mapping
from dataclasses import dataclass, field

MOST_FILES = 1000
MOST_IN_A_FOLDER = 100


@dataclass
class Folder:
    name: str = ""
    is_open: bool = False
    folders: dict[str, "Folder"] = field(default_factory=dict)
    # Name, path and size.
    files: list[tuple[str, str, int]] = field(default_factory=list)
    left_out: int = 0

    @property
    def inside(self) -> list["Folder"]:
        return [self.folders[name] for name in sorted(self.folders)]


def tree_of(sizes: Mapping[str, int], current: str) -> Folder:
    root = Folder()
    by_interest = sorted(
        sizes, key=lambda p: (p != current, not p.endswith(".py"), p.count("/"), p)
    )
    for place, path in enumerate(by_interest):
        *steps, name = path.split("/")
        folder = root
        while steps and (steps[0] in folder.folders or _has_room(folder, place)):
            step = steps.pop(0)
            folder = folder.folders.setdefault(
                step, Folder(step, path == current or len(sizes) < 15)
            )
        if _has_room(folder, place):
            folder.files.append((name, path, sizes[path]))
        else:
            folder.left_out += 1
    return root


def _has_room(folder: Folder, place: int) -> bool:
    return place < MOST_FILES and len(folder.files) + len(folder.folders) < MOST_IN_A_FOLDER
