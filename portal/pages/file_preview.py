"""What files/preview.html shows of a file on a cluster."""

import codecs
from typing import Any

from jobs.results.contents import Contents
from portal.http import downloads

PREVIEW_BYTES = 128 * 1024
LARGEST_IMAGE = 20 * 1024**2


def preview(found: Contents, path: str) -> dict[str, Any]:
    """`found` is the file's start. HTML is shown as text, and SVG only inside an <img>."""
    data, is_cut = found.read(), found.length < found.size
    if downloads.image_type(path) and 0 < found.size <= LARGEST_IMAGE:
        return {"size": found.size, "is_image": True}
    text = _decode(data, is_cut)
    if "\0" in text or text.count("\ufffd") > len(text) // 20:
        return {"size": found.size}
    return {"size": found.size, "text": text, "shown": is_cut and found.length}


def _decode(data: bytes, is_cut: bool) -> str:
    # Excel's "Unicode text" and PowerShell's redirection are UTF-16.
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    decoder = codecs.getincrementaldecoder("utf-16" if is_utf16 else "utf-8-sig")("replace")
    return decoder.decode(data, final=not is_cut)
