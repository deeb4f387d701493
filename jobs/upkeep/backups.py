"""One archive with all that a portal keeps. It can be made while the portal runs."""

import gzip
import io
import json
import os
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.db.models import Max

from jobs.errors import invalid
from jobs.models import Job, User
from jobs.runtime import workers
from jobs.upkeep import database_dump

FORMAT = 1
MANIFEST, TABLES = "muster-backup.json", "tables.jsonl"
FOLDERS = ("secrets", "scripts", "logs")


def back_up(target: Path) -> None:
    data = Path(settings.MUSTER_DATA)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".muster-") as name:
        work = Path(name)
        # A job that is made after the dump has no row in it, and its id will be used again.
        last_job = Job.objects.aggregate(last=Max("pk"))["last"] or 0
        (work / MANIFEST).write_text(json.dumps({"format": FORMAT}))
        with (work / TABLES).open("w") as out:
            database_dump.dump(out)
        (work / "draft").touch(0o600)
        with tarfile.open(work / "draft", "w:gz", compresslevel=3) as archive:
            for part in (MANIFEST, TABLES):
                archive.add(work / part, part)
            for path in _files(data, last_job):
                _add(archive, path, str(path.relative_to(data)))
        os.replace(work / "draft", target)


def restore(source: Path) -> None:
    """Onto an empty data folder and database. A damaged archive changes nothing."""
    _require_an_empty_portal()
    data = Path(settings.MUSTER_DATA)
    with tempfile.TemporaryDirectory(dir=data, prefix=".restoring-") as name:
        work = Path(name)
        _unpack(source, work)
        with (work / TABLES).open("rb") as lines:
            for folder in FOLDERS:
                if (work / folder).exists():
                    shutil.rmtree(data / folder, ignore_errors=True)
                    (work / folder).rename(data / folder)
            database_dump.load(lines)


def _files(data: Path, last_job: int) -> Iterator[Path]:
    logs = (path for path in data.glob("logs/*") if path.name.isdecimal())
    for root in (data / "secrets", data / "scripts", *(p for p in logs if int(p.name) <= last_job)):
        for folder, _, names in os.walk(root):
            yield from (Path(folder, name) for name in sorted(names))


def _add(archive: tarfile.TarFile, path: Path, name: str) -> None:
    # A log's middle may be dropped at any moment. What is open can only grow.
    with suppress(FileNotFoundError), path.open("rb") as file:
        archive.addfile(archive.gettarinfo(arcname=name, fileobj=file), file)


def _require_an_empty_portal() -> None:
    if workers.alive():
        raise invalid("", "A worker is running on this data folder. Stop the portal first.")
    if User._meta.db_table in connection.introspection.table_names():
        raise invalid(
            "", "There is a portal here already. Restore onto an empty folder and database."
        )


def _unpack(source: Path, work: Path) -> None:
    try:
        with gzip.open(source) as plain:
            with tarfile.open(fileobj=plain, mode="r|") as archive:
                for member in archive:
                    _extract(archive, member, work)
            while plain.read(io.DEFAULT_BUFFER_SIZE):  # the checksum comes last
                pass
        manifest = json.loads((work / MANIFEST).read_text())
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, FileNotFoundError) as error:
        raise invalid("", f"{source} is not a whole Muster backup: {error}") from None
    if manifest["format"] > FORMAT:
        raise invalid("", "This backup was made by a later release of Muster. Upgrade first.")


def _extract(archive: tarfile.TarFile, member: tarfile.TarInfo, work: Path) -> None:
    parts = member.name.split("/")
    content = archive.extractfile(member) if member.isfile() else None
    if not content or parts[0] not in (MANIFEST, TABLES, *FOLDERS) or ".." in parts:
        raise tarfile.TarError(f"it holds {member.name}")
    path = work.joinpath(*parts)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(0o600)
    with path.open("wb") as file:
        shutil.copyfileobj(content, file)
