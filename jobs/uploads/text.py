"""Text as editors really save it."""

import re

# Beautiful Soup 4.15 reads a lone UTF-16 mark as "ÿþ", and logs a warning for the others.
EMPTY_FILES = (b"", b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff", b"\xff\xfe\0\0", b"\0\0\xfe\xff")


def decode(data: bytes, declared: str | None = None) -> str:
    """Return the text with \\n line ends and no byte order mark, or raise ValueError."""
    # Slow to import, and most of the client's commands read no file.
    from bs4.dammit import UnicodeDammit

    if data in EMPTY_FILES:
        return ""
    # Latin-1 fits any bytes, so the library never gets to its statistics, which misread short text.
    read = UnicodeDammit(data, user_encodings=[declared or "utf-8", "utf-8", "cp1252", "latin-1"])
    text = read.unicode_markup
    belies_its_mark = read.detector.sniffed_encoding not in (None, read.original_encoding)
    if text is None or belies_its_mark or re.search("[\0\ud800-\udfff]", text):
        raise ValueError("This is not a text file. Save it as UTF-8 text.")
    return unix_lines(text)


def unix_lines(text: str) -> str:
    # \r\r\n is what a second conversion to Windows line ends leaves, and Ctrl-Z ended DOS files.
    return re.sub(r"\r{0,2}\n|\r", "\n", text.lstrip("\ufeff").removesuffix("\x1a"))
