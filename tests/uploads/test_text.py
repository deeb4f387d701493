import codecs
import gzip
import pickle
import struct
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobs.uploads.text import decode, unix_lines

UNICODE = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
WESTERN = [
    "é",
    "1\n# ñ",
    "print('café')\n",
    "# “q” – 5 €\nx = 1\n",
    'name = "Müller Straße"\n',
    "# 25 °C ±1 µm\n",
    "print('\x1b[1mcafé\x1b[0m')\n",
    "BM = 'é'\n",
    """PAGE = '<meta charset="koi8-r">café'\n""",
    pytest.param("x = 1\n" * 50_000 + "# Œuvre…\n", id="long"),
]
WIDE = ["x", "# 训练模型\n", "# Привет\r\n", "# 🚀✅\n", "┌──┐\n", "\x1b[31mred\x1b[0m\n", "\ufffd"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("text", WESTERN)
def test_western_text_keeps_its_accents(text, encoding):
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize("text", WIDE)
def test_a_byte_order_mark_settles_the_encoding_whatever_is_declared(text, encoding):
    assert decode(f"\ufeff{text}".encode(encoding), "koi8-r") == text.replace("\r", "")


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")))
def test_valid_utf8_is_never_misread(text):
    assert decode(text.encode()) == unix_lines(text)


def test_bytes_that_windows_1252_lacks_are_read_as_latin_1():
    assert decode(b"# caf\xe9 \x81\x93\n") == "# café \x81\x93\n"


@pytest.mark.parametrize(
    ("text", "saved_as", "declared"),
    [
        ("café \x93", "latin-1", "latin-1"),
        ("café", "mac-roman", "mac-roman"),
        ("模", "gbk", "gbk"),  # these bytes are valid UTF-8 too
        ("モデル ~", "shift_jis", "shift_jis"),
        ("Привет", "koi8-r", "koi8-r"),
        ("café", "utf-8", "ascii"),
        ("café €", "cp1252", "utf-8"),
        ("café", "utf-8", "nonsense"),
        ("café €", "cp1252", "nonsense"),
        ("café", "utf-8", "hex"),
    ],
)
def test_a_declared_encoding_is_used_where_it_fits(text, saved_as, declared):
    assert decode(text.encode(saved_as), declared) == text


@pytest.mark.parametrize("data", [b"", *("\ufeff".encode(encoding) for encoding in UNICODE)])
def test_an_empty_file_is_empty_text_and_logs_nothing(data, caplog):
    assert decode(data) == ""
    assert not caplog.records


def test_line_ends_become_unix_ones():
    assert decode(b"a\r\nb\rc\r\r\nd\n\x1a") == "a\nb\nc\nd\n"


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(gzip.compress(b"print(1)\n"), id="gzip"),
        pytest.param(pickle.dumps([1.0]), id="pickle"),
        pytest.param(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", id="png"),
        pytest.param(struct.pack("<50f", *range(50)), id="floats"),
        pytest.param(bytes(100), id="zeros"),
        pytest.param("训练".encode("utf-16")[:-1], id="cut-utf-16"),
        pytest.param(codecs.BOM_UTF8 + b"caf\xe9", id="false-mark"),
    ],
)
def test_what_is_not_text_is_refused(data):
    with pytest.raises(ValueError, match="not a text file"):
        decode(data)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_a_mark_is_read(encoding):
    assert decode("print('café')\n".encode(encoding)) == "print('café')\n"


def test_the_client_starts_without_importing_beautiful_soup():
    code = "import sys, portal.cli, portal.cli.client.sending; sys.exit('bs4' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
