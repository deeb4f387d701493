"""Text as editors really save it."""

import codecs
import re

# UTF-32's marks come first, because one of them begins with one of UTF-16's.
MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}


def decode(data: bytes, declared: str | None = None) -> str:
    """Return the text with \\n line ends and no byte order mark, or raise ValueError."""
    certain = _unicode_form(data)
    for encoding in [certain] if certain else [declared or "utf-8", "utf-8", "cp1252", "latin-1"]:
        try:
            text = data.decode(encoding)
        except (UnicodeError, LookupError):
            continue
        if not re.search("[\0\ud800-\udfff]", text):
            return unix_lines(text)
    raise ValueError("This is not a text file. Save it as UTF-8 text.")


def unix_lines(text: str) -> str:
    # \r\r\n is what a second conversion to Windows line ends leaves, and Ctrl-Z ended DOS files.
    return re.sub(r"\r{0,2}\n|\r", "\n", text.lstrip("\ufeff").removesuffix("\x1a"))


def _unicode_form(data: bytes) -> str | None:
    for mark, encoding in MARKS.items():
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows itself by a zero in every other byte of ASCII text.
    even, odd = data[:2000:2], data[1:2000:2]
    if odd.count(0) * 2 > len(odd) and even.count(0) * 10 < len(even):
        return "utf-16-le"
    if even.count(0) * 2 > len(even) and odd.count(0) * 10 < len(odd):
        return "utf-16-be"
    return None
