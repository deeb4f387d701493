"""The packages that the tasks' Python has, from their metadata's names. Nothing is imported."""

import contextlib
import json
import os
import re
import sys
import threading
from typing import Dict, Iterable, Iterator, List, Tuple

from .folder import AttemptFolder

NAME = r"[a-z0-9_][a-z0-9_.+-]{0,99}"
VERSION = r"[A-Za-z0-9][A-Za-z0-9_.+!-]{0,79}"
# The follower reads 64 kB of a status file.
MAX_BYTES = 60_000
METADATA = {".dist-info": "METADATA", ".egg-info": "PKG-INFO", ".egg": "EGG-INFO/PKG-INFO"}


class PackageRecorder(threading.Thread):
    """A thread, because a shared file system can take seconds over one listing."""

    def __init__(self, folder: AttemptFolder) -> None:
        super().__init__(daemon=True)
        self._folder = folder

    def begin(self) -> None:
        with contextlib.suppress(RuntimeError):  # The job may have used up its threads.
            self.start()

    def finish(self, seconds: float = 2) -> None:
        if self.is_alive():
            self.join(seconds)

    def run(self) -> None:
        pip = python_packages(self._search_path())
        conda = conda_packages(sys.prefix)
        conda = {name: each for name, each in conda.items() if _normalised(name) not in pip}
        record = {"python": sys.version.split()[0], "pip": pip}
        for fitting in ({**record, "conda": conda}, record):
            if len(json.dumps(fitting)) <= MAX_BYTES:
                self._folder.try_write("packages", fitting)
                return

    def _search_path(self) -> List[str]:
        """The supervisor has taken the user's own folders off its path."""
        own = {**os.environ, **self._folder.plan["env"]}.get("PYTHONPATH", "").split(os.pathsep)
        return [os.path.join(self._folder.code, entry) for entry in own if entry] + sys.path


def python_packages(search_path: Iterable[str]) -> Dict[str, str]:
    """Where a package is installed twice, the first on the path is the one that is imported."""
    found: Dict[str, str] = {}
    for folder in search_path:
        for name, version in _installed_in(folder):
            name = _normalised(name)
            if _is_plain(name, version):
                found.setdefault(name, version)
    return found


def conda_packages(prefix: str) -> Dict[str, str]:
    files = _listing(os.path.join(prefix, "conda-meta"))
    parts = [file.rsplit("-", 2) for file in files if file.endswith(".json")]
    found = {each[0]: each[1] for each in parts if len(each) == 3 and _is_plain(*each[:2])}
    found.pop("python", None)
    return found


def _installed_in(folder: str) -> Iterator[Tuple[str, str]]:
    for entry in _listing(folder):
        stem, kind = os.path.splitext(entry)
        if kind in METADATA:
            name, version = re.match(r"(?s)(.*?)(?:-(\d[^-]*).*)?$", stem).groups()  # type: ignore[union-attr]
            yield name, version or _stated_version(os.path.join(folder, entry, METADATA[kind]))


def _stated_version(path: str) -> str:
    """For an editable install, whose metadata has no version in its name."""
    if os.path.isfile(path):
        with contextlib.suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
            stated = re.search(r"^Version: (\S+)", file.read(4096), re.MULTILINE)
            return stated.group(1) if stated else ""
    return ""


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _is_plain(name: str, version: str) -> bool:
    return bool(re.fullmatch(NAME, name) and re.fullmatch(VERSION, version))


def _listing(folder: str) -> List[str]:
    try:
        return sorted(os.listdir(folder))
    except (OSError, ValueError):
        return []
