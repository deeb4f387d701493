"""Resumable uploads. The portal stores nothing about one: its signed ticket says all."""

import json
import secrets
import time
from dataclasses import asdict, dataclass, replace
from typing import Any

from django.core import signing

from jobs.errors import NotFound, invalid
from jobs.files.disk import Disk
from jobs.hashing import digest_of
from jobs.results.contents import Contents


@dataclass(frozen=True)
class Upload:
    path: str
    size: int
    # In milliseconds. The finished file gets it as its time.
    modified: int
    # Stands for the source file, and is part of the partial file's name.
    key: str
    overwrite: bool = False
    executable: bool = False
    # The partial file's, by which the finished file is told from another of that name.
    inode: int = 0

    @classmethod
    def of(
        cls, path: str, size: int, modified: int | None, fingerprint: str = "", **choices: Any
    ) -> "Upload":
        """The same file sent again gets the same key, but only if it can be told from another."""
        if path.rpartition("/")[2] in ("", ".", "..") or path == "~":
            raise invalid("path", "Give the whole path that the file is to have, with its name.")
        known = fingerprint if fingerprint or modified is not None else secrets.token_hex()
        source = json.dumps([path.rpartition("/")[2], size, modified, known])
        key = digest_of(source)[:16]
        stamp = round(time.time() * 1000) if modified is None else modified
        return cls(path, size, stamp, key, **choices)

    @classmethod
    def from_ticket(cls, disk: Disk, ticket: str) -> "Upload":
        try:
            return cls(**_signer(disk).unsign_object(ticket))
        except signing.BadSignature:
            raise NotFound("There is no such upload.") from None

    def ticket(self, disk: Disk) -> str:
        return _signer(disk).sign_object(asdict(self), compress=True)


def begin(disk: Disk, upload: Upload, body: Contents) -> tuple[Upload, int]:
    """Make the partial file, or find it. Returns the upload, and how many bytes it has."""
    _check_fits(upload, 0, body)
    reply = disk.send("upload", body=body, offset=None, **asdict(upload))
    return replace(upload, path=reply.path, inode=reply.inode), reply.offset


def append(disk: Disk, upload: Upload, offset: int, body: Contents) -> int:
    _check_fits(upload, offset, body)
    return disk.send("upload", body=body, offset=offset, **asdict(upload)).offset


def offset_of(disk: Disk, upload: Upload) -> int:
    return disk.ask("upload_offset", **asdict(upload)).offset


def abandon(disk: Disk, upload: Upload) -> None:
    disk.ask("abandon_upload", **asdict(upload))


def _check_fits(upload: Upload, offset: int, body: Contents) -> None:
    if offset + body.length > upload.size:
        raise invalid("", f"These bytes go past the upload's length, which is {upload.size:,}.")


def _signer(disk: Disk) -> signing.Signer:
    return signing.Signer(salt=f"upload {disk.user.pk} {disk.account.pk}")
