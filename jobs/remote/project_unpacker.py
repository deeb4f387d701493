"""Unpacks a project for a build. Reads a line of JSON, {folder, audience}, and then its archive."""

import json
import os
import shutil
import sys
import tarfile
from pathlib import Path


def unpack(folder: Path) -> None:
    """The portal packed it, from paths that it had checked. The umask decides who may read it."""
    with tarfile.open(fileobj=sys.stdin.buffer, mode="r|gz", encoding="utf-8") as archive:
        for member in archive:
            contents = archive.extractfile(member) if member.isfile() else None
            if contents:
                path = folder / os.fsdecode(member.name.encode("utf-8", "surrogateescape"))
                path.parent.mkdir(parents=True, exist_ok=True)
                mode = 0o777 if member.mode & 0o100 else 0o666
                with open(os.open(path, os.O_WRONLY | os.O_CREAT, mode), "wb") as file:
                    shutil.copyfileobj(contents, file)


def main() -> None:
    request = json.loads(sys.stdin.buffer.readline().decode())
    os.umask(0o022 if request["audience"] == "shared" else 0o077)
    folder = Path(request["folder"])
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        sys.exit(f"Cannot make {folder}: {error.strerror}.")
    try:
        unpack(folder)
    except (OSError, EOFError, tarfile.TarError) as error:
        shutil.rmtree(folder, ignore_errors=True)
        sys.exit(f"Cannot copy the project to {folder}: {error}.")
    print("{}")


if __name__ == "__main__":
    main()
