import asyncio
from collections.abc import AsyncIterator, Callable
from typing import NamedTuple

PIECE = 512 * 1024


class Unavailable(Exception):
    """The bytes exist, or may, but cannot be had just now. The message is for a person."""


class Contents(NamedTuple):
    """`length` bytes from `start`, of something that has `size`."""

    body: AsyncIterator[bytes]
    start: int
    length: int
    size: int


def local_contents(read: Callable[[int, int], bytes], size: int, wanted: slice | None) -> Contents:
    start, end, _ = (wanted or slice(None)).indices(size)
    return Contents(_pieces(read, start, end), start, max(end - start, 0), size)


async def _pieces(read: Callable[[int, int], bytes], start: int, end: int) -> AsyncIterator[bytes]:
    while start < end:
        piece = await asyncio.to_thread(read, start, min(start + PIECE, end))
        if not piece:
            raise Unavailable("The rest was deleted while it was being read.")
        yield piece
        start += len(piece)
