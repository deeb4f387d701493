"""Reads the scalars in TensorBoard event files, with no library. It runs on the login node.

Its input is a JSON list of {id, folder, offsets}. It prints a JSON list of {id, files, more},
in which a file is {path, offset, scalars} and a scalar [tag, step, value, time].
"""

import json
import math
import os
import stat
import struct
import sys
import time
from collections import deque
from contextlib import suppress
from itertools import islice
from typing import Any, BinaryIO, Deque, Dict, Iterator, List, Optional, Tuple

MOST_FOLDERS = 2000
MOST_ENTRIES = 2000
MOST_FILES = 200
MOST_SCALARS = 20000
SECONDS = 10
# Larger records hold graphs and images, and are stepped over unread.
LARGEST_RECORD = 64 * 1024
SKIPPED = {"attempts", "launcher", ".git", "__pycache__", "site-packages"}
# A named pipe would block an ordinary open for ever.
READING = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
HEADER, CHECKSUM = struct.Struct("<QI"), struct.Struct("<I")
# A tensor's dtype, to its format and the number of the field that can hold its values.
DTYPES = {1: ("<f", 5), 2: ("<d", 6), 3: ("<i", 0), 9: ("<q", 0), 19: ("<e", 0)}

Json = Dict[str, Any]
Scalar = Tuple[str, int, Optional[float], float]


def crc_entry(value: int) -> int:
    for _ in range(8):
        value = value >> 1 ^ (0x82F63B78 if value & 1 else 0)
    return value


CRC_TABLE = [crc_entry(byte) for byte in range(256)]


def checksum(data: bytes) -> int:
    """CRC-32C, masked as TFRecord files have it."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc = CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def records(file: BinaryIO, offset: int) -> Iterator[Tuple[bytes, bytes, int]]:
    """Each record, its checksum and the offset after it, up to the first that is torn."""
    size = os.fstat(file.fileno()).st_size
    while offset + HEADER.size <= size:
        file.seek(offset)
        header = file.read(HEADER.size).ljust(HEADER.size, b"\0")
        length, expected = HEADER.unpack(header)
        offset += HEADER.size + length + CHECKSUM.size
        if checksum(header[:8]) != expected or offset > size:
            return
        data = file.read(length) if length <= LARGEST_RECORD else b""
        yield data, file.read(CHECKSUM.size), offset


def varint(data: bytes, at: int) -> Tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        value |= (data[at] & 0x7F) << shift
        at += 1
        if data[at - 1] < 0x80:
            return value, at
    raise ValueError("a varint of over ten bytes")


def fields(data: bytes) -> Iterator[Tuple[int, Any]]:
    """A protocol buffer's fields: an int for a varint, and bytes for anything else."""
    at = 0
    while at < len(data):
        key, at = varint(data, at)
        if key & 7 in (0, 2):
            number, at = varint(data, at)
        else:
            number = {1: 8, 5: 4}[key & 7]
        yield key >> 3, data[at : at + number] if key & 7 else number
        at += number if key & 7 else 0


def number_in(value: Dict[int, Any]) -> Optional[float]:
    """Older writers use simple_value, and newer ones a tensor with no dimensions."""
    if 2 in value:
        return float(struct.unpack("<f", value[2])[0])
    tensor = dict(fields(value.get(8, b"")))
    layout, field = DTYPES.get(tensor.get(1, 0), ("", 0))
    content = tensor.get(4) or tensor.get(field, b"")
    plugin = dict(fields(dict(fields(value.get(9, b""))).get(1, b""))).get(1, b"scalars")
    if not layout or plugin != b"scalars" or len(content) != struct.calcsize(layout):
        return None
    return float(struct.unpack(layout, content)[0])


def scalars_in(record: bytes) -> List[Scalar]:
    try:
        event = dict(fields(record))
        values = [dict(fields(value)) for key, value in fields(event.get(5, b"")) if key == 1]
        (when,) = struct.unpack("<d", event.get(1, bytes(8)))
        (step,) = struct.unpack("<q", struct.pack("<Q", event.get(2, 0)))
        found = [(value[1].decode(errors="replace"), number_in(value)) for value in values]
    except (AttributeError, LookupError, TypeError, ValueError, struct.error):
        return []
    return [
        (tag[-200:], step, finite(number), finite(when) or 0)
        for tag, number in found
        if number is not None
    ]


def finite(number: float) -> Optional[float]:
    return number if math.isfinite(number) else None


def read(file: BinaryIO, offset: int, most: int, deadline: float) -> Tuple[List[Scalar], int, bool]:
    """The scalars after `offset`, where to go on from, and whether a limit stopped it."""
    size = os.fstat(file.fileno()).st_size
    offset = offset if offset <= size else 0
    scalars: List[Scalar] = []
    for record, expected, end in records(file, offset):
        if len(scalars) >= most or time.monotonic() > deadline:
            return scalars, offset, True
        found = scalars_in(record)
        # Checksums are slow in Python, so only records that matter or look torn are checked.
        if (found or not any(expected)) and CHECKSUM.pack(checksum(record)) != expected:
            # NFS can show a file's new size before its bytes. With more after it, it is damaged.
            if not next(records(file, end), None):
                break
            found = []
        scalars += found
        offset = end
    return scalars, offset, False


def opened(top: str, path: List[str]) -> int:
    """Each step is opened relative to the last, so a link swapped in on the way is refused."""
    descriptor = os.open(top, READING)
    for name in path:
        try:
            inner = os.open(name, READING, dir_fd=descriptor)
        finally:
            os.close(descriptor)
        descriptor = inner
    return descriptor


def event_files(top: str, deadline: float) -> Iterator[List[str]]:
    """The shallowest first, so that a large data set cannot hide them."""
    queue: Deque[List[str]] = deque([[]])
    for _ in range(MOST_FOLDERS):
        if not queue or time.monotonic() > deadline:
            return
        path = queue.popleft()
        with suppress(OSError):
            entries = islice(os.scandir(os.path.join(top, *path)), MOST_ENTRIES)
            for entry in sorted(entries, key=lambda entry: entry.name):
                if entry.is_dir(follow_symlinks=False):
                    if entry.name not in SKIPPED:
                        queue.append([*path, entry.name])
                elif "tfevents" in entry.name and entry.is_file(follow_symlinks=False):
                    yield [*path, entry.name]


def collect(request: Json, room: int, deadline: float) -> Json:
    top = os.path.expanduser(os.fsdecode(request["folder"].encode()))
    files, more = [], False
    for path in islice(event_files(top, deadline), MOST_FILES):
        name = os.fsencode("/".join(path)).decode(errors="replace")
        with suppress(OSError), open(opened(top, path), "rb") as file:
            if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                scalars, offset, cut = read(file, request["offsets"].get(name, 0), room, deadline)
                files.append({"path": name, "offset": offset, "scalars": scalars})
                room, more = room - len(scalars), more or cut
    return {"id": request["id"], "files": files, "more": more}


def serve(requests: List[Json]) -> List[Json]:
    """Folders that it has no time or room for go unanswered, and are first in line next time."""
    answers, room, deadline = [], MOST_SCALARS, time.monotonic() + SECONDS
    for request in requests:
        if room > 0 and time.monotonic() < deadline:
            answers.append(collect(request, room, deadline))
            room -= sum(len(file["scalars"]) for file in answers[-1]["files"])
    return answers


if __name__ == "__main__":
    print(json.dumps(serve(json.loads(sys.stdin.buffer.readline().decode()))))
