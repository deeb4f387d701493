"""Values as people type them. Each reader raises ValueError with a sentence for a person."""

import math
import re
import shlex
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction

# Room for a job's 100,000 characters of arguments, with their quotes.
MAX_TYPED = 250_000
MAX_AMOUNT_LENGTH = 200
NUMBER = r"(?:[0-9]{1,15}(?:[.,][0-9]{1,9})?|\.[0-9]{1,9})"
SECONDS_IN = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], 86400),
    **dict.fromkeys(["w", "week", "weeks"], 604800),
}
# Schedulers count in powers of 1024, whichever way the unit is spelled.
MEGABYTES_IN = {unit: Fraction(1024) ** power for power, unit in enumerate("bkmgt", start=-2)}

# Word processors and chat programs swap these for the quotes and hyphens that were typed.
DOUBLE, SINGLE = "“”„«»", "‘’‚"
DASHES = "‐‑‒–—―−"
INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u2060"))
CURLY_SINGLE_END = rf"['{SINGLE}](?!\w)"
CURLY_SINGLE = rf"(?<!\w)[{SINGLE}](?P<curly_single>.*?){CURLY_SINGLE_END}"
PIECE = re.compile(
    rf"""(?P<space>\s+)
    | \\[ \t]*(?:\n|\Z)
    | \\(?P<escaped>.)
    | '(?P<literal>[^']*)'
    | "(?P<quoted>(?>(?:[^"\\]++|\\.)*))"
    | ["{DOUBLE}](?P<curly>[^"{DOUBLE}]*)["{DOUBLE}]
    | {CURLY_SINGLE}
    | (?P<open>['"{DOUBLE}])
    | (?<!\S)(?P<dashes>-?[{DASHES}][-{DASHES}]?)(?=[\w.])
    | (?P<plain>.)""",
    re.VERBOSE | re.DOTALL,
)
PIECE_PAST_THE_LAST_QUOTE = re.compile(PIECE.pattern.replace(CURLY_SINGLE, "(?!)"), PIECE.flags)
UP_TO_THE_LAST_QUOTE = re.compile(rf".*(?={CURLY_SINGLE_END})", re.DOTALL)


def parse_minutes(text: str) -> int:
    """Read 90, 90m, 1.5h, 1h30, 2 days, 6:00:00 or 1-00:00:00. Seconds round up."""
    value = _tidy(text)
    if match := re.fullmatch(r"([0-9]{1,6}):([0-9]{2})", value):
        first, second = map(int, match.groups())
        raise ValueError(
            f"{value} could start with hours or with minutes. "
            f"Write {first}h{second:02}m or {first}m{second:02}s."
        )
    seconds = _clock_seconds(value) or _spelled_seconds(value)
    if not seconds:
        raise ValueError("Write a length of time, such as 90m, 2h, 6:00:00 or 1-00:00:00.")
    return math.ceil(seconds / 60)


def format_minutes(minutes: int) -> str:
    parts = {"d": minutes // 1440, "h": minutes // 60 % 24, "m": minutes % 60}
    return " ".join(f"{count}{unit}" for unit, count in parts.items() if count) or "0m"


def format_seconds(seconds: int) -> str:
    """A time that has passed, in its two largest units: "2 h 5 min"."""
    parts = [
        (seconds // 86400, "d"),
        (seconds // 3600 % 24, "h"),
        (seconds // 60 % 60, "min"),
        (seconds % 60, "s"),
    ]
    first = next((place for place, (count, _) in enumerate(parts) if count), 3)
    return " ".join(f"{count} {unit}" for count, unit in parts[first : first + 2] if count) or "0 s"


def parse_megabytes(text: str, bare_unit: str | None = None) -> int:
    """Read 16G, 16 GB, 1.5GiB or 500mb. A number alone needs `bare_unit`, such as "m"."""
    match = re.fullmatch(rf"({NUMBER}) ?(?:([kmgt])(?:i?b?|o)|(b))?", _tidy(text))
    if not match or not _number(match[1]):
        raise ValueError("Write an amount of memory, such as 16G or 500M.")
    unit = match[2] or match[3] or bare_unit
    if unit is None:
        raise ValueError(f"Add a unit: {match[1]}G or {match[1]}M.")
    return math.ceil(_number(match[1]) * MEGABYTES_IN[unit])


def format_megabytes(megabytes: int) -> str:
    return f"{megabytes}M" if megabytes % 1024 else f"{megabytes // 1024}G"


def split_arguments(text: str) -> list[str]:
    """Split as a shell would, but expand nothing: $, *, ; and # are ordinary characters."""
    require_short(text)
    words: list[list[str]] = []
    in_word = False
    for piece in pieces_of(_unix_lines(text)):
        if piece.lastgroup == "space":
            in_word = False
        elif piece.lastgroup and in_word:
            words[-1].append(_meaning(piece))
        elif piece.lastgroup:
            words.append([_meaning(piece)])
            in_word = True
    return ["".join(word) for word in words]


def pieces_of(text: str) -> Iterator[re.Match[str]]:
    """Or each curly quote that is never closed would search to the end for its partner."""
    last_quote = found.end() if (found := UP_TO_THE_LAST_QUOTE.match(text)) else 0
    place = 0
    while piece := (PIECE if place < last_quote else PIECE_PAST_THE_LAST_QUOTE).match(text, place):
        yield piece
        place = piece.end()


def require_short(text: str) -> None:
    if len(text) > MAX_TYPED:
        raise ValueError(f"Use at most {MAX_TYPED:,} characters, and a file for the rest.")


def format_arguments(arguments: Iterable[str]) -> str:
    return shlex.join(arguments)


def parse_variables(text: str) -> dict[str, str]:
    """Read NAME=value lines, with or without `export` and quotes, or csh's `setenv NAME value`."""
    require_short(text)
    variables = {}
    for number, line in enumerate(_unix_lines(text).split("\n"), start=1):
        if not (line := line.strip()) or line.startswith("#"):
            continue
        match = re.fullmatch(r"(?:export\s+)?([A-Za-z_][A-Za-z0-9_]*)\s*=\s*+(.*)", line)
        match = match or re.fullmatch(r"setenv\s+([A-Za-z_][A-Za-z0-9_]*+)\s*+(.*)", line)
        if not match:
            raise ValueError(f"Line {number} is not in the form NAME=value.")
        variables[match[1]] = _unquoted(match[2])
    return variables


def format_variables(variables: Mapping[str, str]) -> str:
    return "\n".join(
        f"{name}={value if _unquoted(value.strip()) == value else shlex.quote(value)}"
        for name, value in variables.items()
    )


def _tidy(text: str) -> str:
    if len(text) > MAX_AMOUNT_LENGTH:
        return ""
    plain = unicodedata.normalize("NFKC", text).translate(INVISIBLE).lower()
    return re.sub(f"[{DASHES}]", "-", " ".join(plain.split()))


def _unix_lines(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text.translate(INVISIBLE))


def _number(text: str) -> Fraction:
    if re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", text):
        raise ValueError(f"Write {text} as {text.replace(',', '')} or {text.replace(',', '.')}.")
    return Fraction(text.replace(",", "."))


def _clock_seconds(value: str) -> Fraction | None:
    part = "([0-9]{1,6})"
    match = re.fullmatch(rf"{part}-{part}(?::{part}(?::{part})?)?", value)
    match = match or re.fullmatch(rf"(?:{part}:)?{part}:{part}:{part}", value)
    if not match:
        return None
    days, hours, minutes, seconds = (int(group or 0) for group in match.groups())
    return Fraction(((days * 24 + hours) * 60 + minutes) * 60 + seconds)


def _spelled_seconds(value: str) -> Fraction | None:
    total, implied = Fraction(0), "m"
    term = re.compile(rf"({NUMBER}) ?([a-z]*)\.?(?:,? and |,? |)")
    while value:
        match = term.match(value)
        if not match or (unit := match[2] or implied) not in SECONDS_IN:
            return None
        total += _number(match[1]) * SECONDS_IN[unit]
        value = value[match.end() :]
        if value and not match[2]:
            return None
        # In 1h30, the last number has the next smaller unit.
        implied = {"d": "h", "h": "m", "m": "s"}.get(unit[0], "")
    return total


def _meaning(piece: re.Match[str]) -> str:
    kind = piece.lastgroup or ""
    if kind == "open":
        rest = piece.string[piece.start() : piece.start() + 30].strip()
        raise ValueError(f"The quote that starts at {rest} is never closed.")
    if kind == "quoted":
        return re.sub(r'\\(?:\n|([\\"$`]))', r"\1", piece[kind])
    if kind == "dashes":
        following = piece.string[piece.end() : piece.end() + 2]
        long_option = re.fullmatch(r"[A-Za-z][\w-]", following)
        return "--" if long_option or len(piece[kind]) > 1 else "-"
    return piece[kind]


def _unquoted(value: str) -> str:
    quotes = "'\"" + DOUBLE + SINGLE
    if len(value) < 2 or value[0] not in quotes or value[-1] not in quotes:
        return value
    try:
        words = split_arguments(value)
    except ValueError:
        return value
    return words[0] if len(words) == 1 else value
