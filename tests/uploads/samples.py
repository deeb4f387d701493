"""Archives and notebooks, made in memory."""

import io
import json
import tarfile
import zipfile

from hypothesis import settings

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def zipped(files):
    """Keys are names or ZipInfos."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return data.getvalue()


def tarred(files, compression="gz", **options):
    """Values are bytes, or (a tarfile type, a link's target)."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode=f"w:{compression}", **options) as archive:
        for name, contents in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(contents, tuple):
                (member.type, member.linkname), contents = contents, b""
            member.size = len(contents)
            archive.addfile(member, io.BytesIO(contents))
    return data.getvalue()


def notebook(*sources):
    cells = [{"cell_type": "code", "source": source.splitlines(True)} for source in sources]
    prose = {"cell_type": "markdown", "source": ["# Title"]}
    return json.dumps({"cells": [prose, *cells], "metadata": {}, "nbformat": 4}).encode()
