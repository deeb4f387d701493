"""Paths on a login node: how any name travels as text, and which names are Muster's own.

The client uses it too, on any system.
"""

import errno
import glob
import os
import re
import stat
from contextlib import suppress
from typing import Dict

# A byte that is not UTF-8 travels as the private-use character at STAND_IN plus its value, which,
# unlike a surrogate, can be put in JSON, a page and a URL. A name that holds such a character has
# each of its bytes written in that way, so no two names have the same text.
STAND_IN = 0xF600
UNREADABLE = re.compile("[\udc80-\udcff\uf680-\uf6ff]")
STANDING_IN = re.compile("[\uf680-\uf6ff]")
SECRETS = re.compile(r"/attempts/[0-9]+/secrets(\.draft)?\Z", re.IGNORECASE)
PARTIAL_ENDING = ".muster-part"
PARTIAL = re.compile(r"\.(.*)\.[0-9a-f]{16}\.muster-part", re.DOTALL)
# Smaller files do not look for older tries, which would list the folder once for each of them.
TIDIES_FROM = 8 * 1024**2
NO_HARD_LINKS = (errno.EPERM, errno.ENOSYS, errno.EOPNOTSUPP, errno.EMLINK, errno.EXDEV)


def as_text(name: str) -> str:
    def stand_ins(found: "re.Match[str]") -> str:
        return "".join(chr(STAND_IN + byte) for byte in found[0].encode(errors="surrogateescape"))

    return UNREADABLE.sub(stand_ins, os.fsencode(name).decode(errors="surrogateescape"))


def as_name(text: str) -> str:
    escaped = STANDING_IN.sub(lambda found: chr(ord(found[0]) - STAND_IN + 0xDC00), text)
    return os.fsdecode(escaped.encode(errors="surrogateescape"))


def full_path(text: str) -> str:
    """A path that starts with ~, or with no slash, is in the home folder."""
    path = as_name(text[2:].lstrip("/") if text == "~" or text.startswith("~/") else text)
    return "/" + os.path.normpath(os.path.join(os.path.expanduser("~"), path)).lstrip("/")


def place_name(variable: str) -> str:
    return variable.replace("_", " ").capitalize()


def in_places(text: str, places: Dict[str, str]) -> str:
    """A path may start with a place's variable, as $SCRATCH/images does. `places` is by name."""
    first, slash, rest = text.partition("/")
    path = places.get(place_name(first.strip("${}"))) if first.startswith("$") else None
    return f"{path}{slash}{rest}" if path else text


def is_secret(real_path: str) -> bool:
    return bool(SECRETS.search(real_path))


def holds_secrets(path: str) -> bool:
    """Whether it is a file of secrets, or a part of a run folder on the way to one."""
    real = os.path.realpath(path)
    ways = ["", "/secrets*", "/attempts/*/secrets*"]
    if os.path.basename(real) == "attempts":
        ways.append("/*/secrets*")
    return any(is_secret(found) for way in ways for found in glob.glob(glob.escape(real) + way))


def partial_path(target: str, key: str) -> str:
    """Hidden, so that no script's `data/*` takes it in. A name may have only 255 bytes."""
    folder, name = os.path.split(target)
    return os.path.join(folder, f".{os.fsdecode(os.fsencode(name)[:200])}.{key}{PARTIAL_ENDING}")


def is_partial(path: str) -> bool:
    return path.endswith(PARTIAL_ENDING) and bool(target_of(os.path.basename(path)))


def target_of(name: str) -> str:
    found = PARTIAL.fullmatch(name)
    return found[1] if found else ""


def remove_partials(target: str, size: int) -> None:
    """Those that other versions of a file left, now that it is whole."""
    folder, name = os.path.split(target)
    with suppress(OSError):
        for other in os.listdir(folder or ".") if size >= TIDIES_FROM else ():
            path = os.path.join(folder, other)
            if target_of(other) == name and os.lstat(path).st_uid == os.lstat(target).st_uid:
                os.unlink(path)


def rename_if_free(path: str, target: str) -> None:
    """Raise FileExistsError, and never replace. NFS and Lustre lack RENAME_NOREPLACE."""
    is_folder = stat.S_ISDIR(os.lstat(path).st_mode)
    if is_folder:
        os.mkdir(target)
    elif link(path, target):
        try:
            os.unlink(path)
        except PermissionError:
            os.unlink(target)
            raise
        return
    else:
        os.close(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL))
    try:
        os.rename(path, target)
    except OSError:
        with suppress(OSError):
            (os.rmdir if is_folder else os.unlink)(target)
        raise


def link(path: str, target: str) -> bool:
    try:
        os.link(path, target, follow_symlinks=False)
    except OSError as error:
        if error.errno in NO_HARD_LINKS:
            return False
        raise
    return True
