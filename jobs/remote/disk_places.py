"""Finds an account's home, scratch and project folders, by its variables and by convention."""

import grp
import os
import pwd
from contextlib import suppress
from typing import Dict, Iterator, List, Tuple

from jobs.remote.disk_paths import full_path, place_name

MAX_PLACES = 20
MAX_GROUPS = 50
SCRATCH_ROOTS = ("/scratch", "/scratch/users", "/lustre/scratch", "/gpfs/scratch")
WORK_ROOTS = ("/work", "/data")
PROJECT_ROOTS = ("/project", "/projects", "/proj", "/group", "/groups", "/work", "/scratch")

Place = Tuple[str, str]


def places(run_root: str, variables: Dict[str, str]) -> List[Place]:
    """Names and paths. A folder that is known by two ways is given once."""
    found: Dict[str, Place] = {}
    for name, path in candidates(run_root, variables):
        if os.path.isdir(path) and os.access(path, os.R_OK | os.X_OK):
            found.setdefault(os.path.realpath(path), (name, path))
    return list(found.values())[:MAX_PLACES]


def candidates(run_root: str, variables: Dict[str, str]) -> Iterator[Place]:
    home = full_path("~")
    yield "Home", home
    for name, value in sorted(variables.items(), key=lambda each: "SCRATCH" not in each[0]):
        yield place_name(name), full_path(value)
    user = os.path.basename(home)
    with suppress(KeyError):
        user = pwd.getpwuid(os.getuid()).pw_name
    yield from (("Scratch", f"{root}/{user}") for root in SCRATCH_ROOTS)
    yield from ((root[1:].capitalize(), f"{root}/{user}") for root in WORK_ROOTS)
    for group in groups():
        yield from ((f"Project {group}", f"{root}/{group}") for root in PROJECT_ROOTS)
    for name in ("scratch", "work", "project", "projects"):
        # A site's link, and not a folder that the person happened to give that name.
        if os.path.islink(os.path.join(home, name)):
            yield name.capitalize(), os.path.join(home, name)
    if not run_root.startswith("$"):
        yield "Run folders", full_path(run_root)


def groups() -> Iterator[str]:
    for number in os.getgroups()[:MAX_GROUPS]:
        with suppress(KeyError):
            yield grp.getgrgid(number).gr_name
