"""Adding `module load` lines to a set-up that someone is editing."""

import re
from collections.abc import Sequence

LOAD = re.compile(r"(module\s+(?:load|add)|ml(?:\s+load)?)\s+([^#;&|]*)$")
RESET = re.compile(r"(module|ml)\s+(-\S+\s+)*(purge|reset|restore)\b")
# What must come after the modules, or they would put another Python in front of its own.
ACTIVATION = re.compile(r"\bactivate\b|^(export |setenv )?PATH\b")


def with_modules(setup: str, names: Sequence[str]) -> str:
    """`names` are in the order to load them. Each takes the place of another version of itself."""
    lines = setup.splitlines() if setup.strip() else []
    place = max((n + 1 for n, line in enumerate(lines) if RESET.match(line)), default=0)
    for name in names:
        found = _replace(lines, name, place)
        if found is None:
            found = _place_for(lines, place, names)
            lines.insert(found, f"module load {name}")
        place = found + 1
    return "\n".join(lines)


def _replace(lines: list[str], name: str, start: int) -> int | None:
    """The number of the line that now loads it, if one did. That may be the one before `start`."""
    for number in range(max(start - 1, 0), len(lines)):
        loaded = _loaded_by(lines[number])
        if any(_is_version_of(each, name) for each in loaded):
            command = lines[number].split()[: -len(loaded)]
            loaded = [name if _is_version_of(each, name) else each for each in loaded]
            lines[number] = " ".join([*command, *loaded])
            return number
    return None


def _place_for(lines: list[str], start: int, names: Sequence[str]) -> int:
    """At the end, or before any that needs it and before an activation."""
    for number, line in enumerate(lines[start:], start):
        is_later = any(_is_version_of(each, name) for each in _loaded_by(line) for name in names)
        if is_later or ACTIVATION.search(line):
            return number
    return len(lines)


def _loaded_by(line: str) -> list[str]:
    found = LOAD.match(line)
    return found[2].split() if found else []


def _is_version_of(loaded: str, name: str) -> bool:
    return _package(name) in (loaded, _package(loaded))


def _package(name: str) -> str:
    return name.rpartition("/")[0] or name
