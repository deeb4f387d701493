"""The shell part of a batch file: the environment's lines, and the command that trains."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby

from jobs.planning.values import split_arguments
from jobs.uploads.batch.directives import without_comment
from jobs.uploads.batch.imported import LOGS, PLACE, Imported, Line

ENVIRONMENT = re.compile(
    r"""(module|ml|source|\.|export|setenv|unset|unsetenv|ulimit|limit|unlimit|umask|workon
    |rehash|deactivate|(conda|mamba|micromamba|pyenv)\ +(activate|deactivate|shell)
    |spack\ +(load|env)|eval\ .*\b(conda|mamba|micromamba|pyenv|modulecmd))(\s|$)
    |set\ +\w+\ *=|\w+=""",
    re.VERBOSE,
)
ASSIGNMENT = re.compile(r"(?:export +|set +)?(\w+) *= *(.*)|setenv +(\w+) +(.*)")
VARIABLE = re.compile(r"'[^']*'|\\.|\$(?:\{(\w+)\}|(\w+))")
QUOTED = r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.|`[^`]*`|\$\([^)]*\)"""
PYTHON = re.compile(r"(.*/)?i?python[0-9.]*")
OPENS = re.compile(
    r"(if\b.*\bthen$|if\s+[^(]|for\b|while\b|until\b|foreach\b|case\b|switch\b|.*\{$)"
)
CLOSES = re.compile(r"(fi|done|esac|end|endif|endsw|\})(?![\w=-])")
STARTERS = ("srun", "mpirun", "mpiexec", "aprun", "horovodrun", "ibrun", "pbsdsh")
NEEDLESS = {
    r"cd +\"?\$\{?(SLURM_SUBMIT_DIR|PBS_O_WORKDIR|SGE_O_WORKDIR)\}?\"?/?$": PLACE,
    r"(echo|printf)\b[^>]*$|(date|hostname|pwd|nvidia-smi|env|printenv|which)\b": "It only prints.",
    r"set +[-+]|wait$|exit\b": "Muster's own batch script does this.",
    r"(export +|setenv +)?(TF_CONFIG|CUDA_VISIBLE_DEVICES)\b": "Muster sets this for each task.",
}


class Commands:
    def __init__(self, imported: Imported) -> None:
        self.imported = imported
        self.variables: dict[str, str] = {}
        self.setup: list[str] = []
        # The command was started once for each of the scheduler's tasks.
        self.per_task = False

    def read(self, lines: Sequence[Line]) -> None:
        commands = list(_commands(lines))
        runs = [line for line, _ in commands if _script_in(self._words(line.text))]
        main = max(reversed(runs), key=_likelihood, default=None)
        over = False
        for block, group in groupby(commands, key=lambda command: command[1]):
            pieces = [line for line, _ in group]
            if block and not over and main not in pieces and _only_sets_up(pieces):
                self.setup += [
                    line.text for line in lines[pieces[0].number - 1 : pieces[-1].number]
                ]
                continue
            for line in pieces:
                if line is main:
                    over = True
                    self._run(line)
                elif block:
                    self.imported.unread(line, "Conditions, loops and functions are not imported.")
                else:
                    self._other(line, over)
        self.imported.setup = "\n".join(self.setup)

    def _other(self, line: Line, over: bool) -> None:
        if reason := next((why for form, why in NEEDLESS.items() if re.match(form, line.text)), ""):
            self.imported.skip(line, reason)
        elif over:
            self.imported.unread(line, "This comes after the training, and a job runs one script.")
        elif ENVIRONMENT.match(line.text) and not _script_in(self._words(line.text)):
            self.setup.append(line.text)
            self._remember(line.text)
            if re.match(r"(source|\.) +[\w.][\w.-]*/", line.text):
                self.imported.notes.append(
                    f"Line {line.number} has a relative path. Give it in full."
                )
        elif line.text.startswith("cd "):
            self.imported.unread(line, PLACE)
        else:
            self.imported.unread(line, "If every node needs this, add it to the environment.")

    def _remember(self, text: str) -> None:
        if match := ASSIGNMENT.fullmatch(text):
            name, value = match[1] or match[3], self._expanded(match[2] or match[4] or "")
            self.variables.pop(name, None)
            with suppress(ValueError):
                if not re.search(r"[$`(]", value) and len(value) < 1000:
                    self.variables[name] = " ".join(split_arguments(value))

    def _expanded(self, text: str) -> str:
        return VARIABLE.sub(lambda use: self.variables.get(use[1] or use[2], use[0]), text)

    def _words(self, text: str) -> list[str]:
        try:
            return split_arguments(self._expanded(_without_redirection(text)[0]))
        except ValueError:
            return []

    def _run(self, line: Line) -> None:
        words = self._words(line.text)
        python, script = _script_in(words) or (0, 0)
        self.imported.script = words[script].removeprefix("./")
        self.imported.python = words[python] if python < script else ""
        self._before_python(line.number, words[:python])
        for flag in set(words[python + 1 : script]) - {"-u"}:
            self.imported.unread(Line(line.number, flag), "Python's own options are not imported.")
        if tail := _without_redirection(line.text)[1]:
            reads = tail.startswith("<")
            report = self.imported.unread if reads else self.imported.skip
            report(Line(line.number, tail), "A task has no input." if reads else LOGS)
        for word in words[script:]:
            if re.search(r"\$[\w{(@*]|`|^~/", word):
                self.imported.unread(
                    Line(line.number, word), "No shell expands this. Write it out."
                )
        try:
            self.imported.set("args", words[script + 1 :])
        except ValueError as error:
            self.imported.unread(line, str(error))

    def _before_python(self, number: int, words: list[str]) -> None:
        words = [word for word in words if word not in ("time", "/usr/bin/time", "env", "exec")]
        while words and re.match(r"[A-Za-z_]\w*=", words[0]):
            name, _, value = words.pop(0).partition("=")
            form = 'setenv {} "{}"' if self.imported.shell == "csh" else 'export {}="{}"'
            self._other(Line(number, form.format(name, value)), over=False)
        self.per_task = any(word in STARTERS for word in words)
        self.imported.image = next((w for w in words if w.endswith((".sif", ".simg", ".img"))), "")
        if len(words) == 1 and self.per_task:
            self.imported.skip(Line(number, words[0]), "Muster starts the tasks itself.")
        elif words:
            reason = "Muster starts the tasks itself, so these options were left out."
            self.imported.unread(Line(number, " ".join(words)), reason)


def _script_in(words: list[str]) -> tuple[int, int] | None:
    """Where Python is among a command's words, and where its script is."""
    if not words or words[0] in ("echo", "printf", "which", "cp", "mv", "rm", "cat", "chmod"):
        return None
    for place, word in enumerate(words):
        if PYTHON.fullmatch(word):
            script = next((n for n in range(place + 1, len(words)) if words[n][:1] != "-"), None)
            inline = {"-m", "-c"} & set(words[place:script])
            return (place, script) if script and not inline else None
    script = int(words[0] in STARTERS)
    return (script, script) if "".join(words[script : script + 1]).endswith(".py") else None


def _only_sets_up(block: list[Line]) -> bool:
    """As the `if` that `conda init` writes does."""
    texts = [re.sub(r"^(then|else)\b\s*", "", line.text) for line in block]
    known = re.compile(r"$|(if|elif|fi|endif|eval)\b|\[")
    whole = texts[0].startswith("if") and texts[-1] in ("fi", "endif")
    return whole and all(known.match(text) or ENVIRONMENT.match(text) for text in texts)


def _likelihood(line: Line) -> tuple[bool, bool]:
    return line.text.startswith(STARTERS), bool(re.search(r"(train|main)[\w-]*\.py", line.text))


def _without_redirection(text: str) -> tuple[str, str]:
    for match in re.finditer(rf"{QUOTED}|(?P<tail>(?<!\S)\d>|[|<>&])", text):
        if match["tail"]:
            return text[: match.start()], text[match.start() :]
    return text, ""


def _commands(lines: Sequence[Line]) -> Iterator[tuple[Line, int]]:
    """Each simple command, with the first line of the block that holds it, or 0 if none does."""
    depth, block, document_end = 0, 0, ""
    for line in _joined(lines):
        if document_end:
            document_end = "" if line.text == document_end else document_end
            yield line, line.number
            continue
        text = without_comment(line.text)
        if opened := re.search(r"(?<!<)<<-?\s*['\"]?(\w+)", text):
            document_end = opened[1]
        for piece in _pieces(text):
            block = block if depth else line.number
            depth += bool(OPENS.match(piece))
            yield Line(line.number, piece), block if depth else 0
            depth = max(depth - bool(CLOSES.match(piece)), 0)


def _joined(lines: Sequence[Line]) -> Iterator[Line]:
    begun: list[Line] = []
    for line in [*lines, Line(0, "")]:
        begun.append(line)
        if not line.text.endswith("\\") or line.text.startswith("#"):
            text = " ".join(part.text.removesuffix("\\").strip() for part in begun)
            yield Line(begun[0].number, text.strip())
            begun = []


def _pieces(text: str) -> list[str]:
    if re.match(r"\[|test\b|if\s*\(", text):
        return [text] if text else []
    parts = re.sub(rf"({QUOTED})|;|&&", lambda match: match[1] or "\n", text).split("\n")
    return [part.strip() for part in parts if part.strip()]
