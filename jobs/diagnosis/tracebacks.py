"""Python's tracebacks, picked out of a log's lines."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from jobs.frameworks.combined import log_pattern

START = "Traceback (most recent call last):"
FRAME = re.compile(r'\s+File "(?P<file>[^"]+)", line \d+')
HEADLINE = re.compile(r"(?:[A-Za-z_][\w<>]*\.)*(?P<kind>[A-Za-z_]\w*)(?:: ?(?P<text>.*))?$")
# Python prints these errors with a frame and no START when the entry script itself has them.
UNPARSED = re.compile(r"(?:Syntax|Indentation|Tab)Error: ")
NATIVE = re.compile(log_pattern(lambda own: own.native))
GENERATED = log_pattern(lambda own: own.generated_frames)
LIBRARY = re.compile(rf"-packages/|/lib(?:64)?/python\d|^<|/launcher/|{GENERATED}")
# None of these ends a process.
ASIDE = re.compile(r"Exception (?:ignored|in thread)|Error in (?:atexit|sys\.exitfunc)|--- Logging")
CAUSED = "The above exception was the direct cause"
DURING = "During handling of the above exception"
WRAPPER = re.compile(log_pattern(lambda own: own.wrappers))
INNER = re.compile(r"\s+\w+Error: (?P<text>.+)")
MOST_MESSAGE_LINES = 1000
MOST_MESSAGE_SIZE = 32_000


@dataclass
class Traceback:
    # Each frame is its `File` line and, where Python printed it, its line of code.
    frames: list[list[str]] = field(default_factory=list)
    message: list[str] = field(default_factory=list)
    # The index, in the log's lines, of the exception's own line.
    position: int = 0
    aside: bool = False
    earlier: "Traceback | None" = None
    caused_by_earlier: bool = False

    @property
    def kind(self) -> str:
        return self.message[0].partition(":")[0].rpartition(".")[2]

    @property
    def gist(self) -> str:
        """The line that says what went wrong, inside whatever wraps it."""
        lines = [self.message[0].partition(":")[2].strip(), *self.message[1:]]
        if not WRAPPER.match(lines[0]):
            return lines[0]
        inner = [found["text"] for found in map(INNER.match, lines) if found]
        plain = (line.strip() for line in lines if not WRAPPER.match(line.strip()))
        return next((text for text in [*inner, *plain] if not WRAPPER.match(text)), "")

    @property
    def own_frames(self) -> list[list[str]]:
        """The frames in the user's code."""
        return [frame for frame in self.frames if not LIBRARY.search(frame[0].split('"')[1])]

    def chain(self, causes_only: bool) -> Iterator["Traceback"]:
        link: Traceback | None = self
        while link:
            yield link
            link = link.earlier if link.caused_by_earlier or not causes_only else None


def tracebacks(lines: Sequence[str]) -> list[Traceback]:
    found: list[Traceback] = []
    position = 0
    while position < len(lines):
        if _starts_at(lines, position) and (traceback := _read(lines, position)):
            _link(traceback, found, lines[max(position - 2, 0) : position + 1])
            found.append(traceback)
            position = traceback.position
        position += 1
    return found


def _starts_at(lines: Sequence[str], position: int) -> bool:
    # A progress bar leaves its line unfinished, so START need not begin one.
    if lines[position].endswith(START):
        return not lines[position].lstrip(" |+").startswith(START) or lines[position] == START
    following = lines[position + 1 : position + 4]
    return bool(FRAME.match(lines[position])) and any(map(UNPARSED.match, following))


def _read(lines: Sequence[str], start: int) -> Traceback | None:
    traceback = Traceback()
    for position in range(start, len(lines)):
        line = lines[position]
        if position > start and line.endswith(START):
            break
        if FRAME.match(line):
            traceback.frames.append([line])
        elif line.startswith(" "):
            if traceback.frames and len(traceback.frames[-1]) == 1:
                traceback.frames[-1].append(line)
        elif position > start and HEADLINE.match(line):
            traceback.position = position
            traceback.message = [line, *_rest_of_message(lines, position + 1, traceback)]
            return traceback
    return None


def _rest_of_message(lines: Sequence[str], start: int, traceback: Traceback) -> Iterator[str]:
    """A framework's messages can hold stacks of their own, whose frames join the traceback's."""
    code_follows, room = False, MOST_MESSAGE_SIZE
    for line in lines[start : start + MOST_MESSAGE_LINES]:
        if line.endswith(START) or NATIVE.match(line) or line.startswith((CAUSED, DURING)):
            return
        if ASIDE.match(line) or room < 0:
            return
        if FRAME.match(line):
            if line.endswith("*"):  # a star marks the user's own frames
                traceback.frames.append([line])
        elif line.strip() and not (code_follows and line.startswith("    ")):
            room -= len(line)
            yield line
        code_follows = bool(FRAME.match(line))


def _link(traceback: Traceback, found: list[Traceback], before: Sequence[str]) -> None:
    traceback.aside = any(map(ASIDE.search, before))
    if found and any(line.startswith((CAUSED, DURING)) for line in before):
        traceback.earlier, traceback.aside = found[-1], found[-1].aside
        traceback.caused_by_earlier = any(line.startswith(CAUSED) for line in before)
