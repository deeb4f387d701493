"""Arguments of the form `key=value`, as Hydra, OmegaConf, Sacred and gin take them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

# What a script's imports say of a setting such as model.lr. Empty if they say nothing.
SettingsStyle = Literal["overrides", "dotted flags", ""]

NAME = r"[A-Za-z_][\w.@/-]{0,119}"
GIN_FLAG = re.compile(r"--gin[_-](?:binding|param)s?")
# A grid's key, such as model.lr=, +seed=, --lr= or --gin_bindings=train.lr=.
KEY = re.compile(rf"(?:{GIN_FLAG.pattern}=|\+\+?|--?)?{NAME}=", re.ASCII)
# The start of an argument. gin allows spaces around the sign.
ARGUMENT = re.compile(rf"(?P<prefix>{GIN_FLAG.pattern}=|\+\+?|)(?P<name>{NAME}) {{0,4}}=", re.ASCII)


@dataclass(frozen=True)
class Conventions:
    """What is known of how a job's script takes its settings."""

    arguments: Sequence[str] = ()
    declared_flags: Sequence[str] = ()
    style: SettingsStyle = ""

    def key_for(self, name: str, has_equals: bool) -> str:
        """The grid's key for a name that was typed without dashes."""
        flags = [word.partition("=")[0] for word in (*self.arguments, *self.declared_flags)]
        if name.startswith("+") or any(_sets(word, name) for word in self.arguments):
            return f"{name}="
        for flag in (f"--{name}", f"--{name.replace('_', '-')}", f"-{name}"):
            if flag in flags:
                return flag
        if gin_flag := next(filter(GIN_FLAG.fullmatch, flags), None):
            return f"{gin_flag}={name}="
        if self.style == "overrides" or _places_of_overrides(self.arguments):
            return f"{name}="
        has_dotted_flags = self.style == "dotted flags" or any(
            flag.startswith("--") and "." in flag for flag in flags
        )
        is_a_path = "/" in name or "@" in name or ("." in name and not has_dotted_flags)
        return f"{name}=" if is_a_path and has_equals else f"--{name}"


def target_of(key: str) -> str:
    """What a key sets: the same for seed= and +seed=, and for --lr and --lr=."""
    return found["name"] if (found := ARGUMENT.fullmatch(key)) else key.removesuffix("=")


def with_override(arguments: list[str], key: str, value: str) -> list[str]:
    name = target_of(key)
    for place in reversed(range(len(arguments))):
        if found := _sets(arguments[place], name):
            # One that is there already has the + that Hydra needs, or its place after gin's flag.
            start = key if key.startswith("+") else f"{found['prefix']}{name}="
            return [*arguments[:place], f"{start}{value}", *arguments[place + 1 :]]
    # Hydra refuses overrides that have a flag between them.
    end = max(_places_of_overrides(arguments), default=len(arguments) - 1) + 1
    return [*arguments[:end], f"{key}{value}", *arguments[end:]]


def _sets(argument: str, name: str) -> re.Match[str] | None:
    found = ARGUMENT.match(argument)
    return found if found and found["name"] == name else None


def _places_of_overrides(arguments: Sequence[str]) -> list[int]:
    """Without those that may be the value of a flag."""
    return [
        place
        for place, (before, word) in enumerate(zip(["", *arguments], arguments, strict=False))
        if ARGUMENT.match(word) and not word.startswith("-")
        if not before.startswith("-") or "=" in before
    ]
