"""Lists the modules that a login shell can load, under Lmod or Environment Modules.

Reads {seconds}, and prints {system, modules, conda, complete}.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from typing import Any, Dict, Iterator, List, Set, Tuple

Json = Dict[str, Any]

# It must be one word in bash and in csh.
NAME = r"[A-Za-z0-9_][A-Za-z0-9_.+@:/=,-]{0,199}"
# As in `python/3.8(default:old) <L>` and `py(@python/3.11)`.
TERSE = re.compile(r"(" + NAME + r")(?:\(([^()]*)\))?(?: +<([^<>]*)>)?")
MAX_MODULES, MAX_NEEDS, MAX_DESCRIPTION = 50_000, 10, 160
# The slow part comes last, so that running out of time loses only that.
SCRIPT = r"""
part() { printf '\nmuster-part: %s\n' "$1"; }
set +eu
for file in "${MODULESHOME-}/init/bash" /etc/profile.d/{modules,lmod,z00_lmod}.sh; do
    type module &>/dev/null || { [[ -r $file ]] && source "$file"; }
done
part conda
type -P mamba conda micromamba "$CONDA_EXE" "$MAMBA_EXE" ~/.local/bin/micromamba \
    {~/miniforge3,~/miniconda3,~/anaconda3,~/mambaforge,/opt/conda}/bin/conda
part system
if type module &>/dev/null; then
    [[ $LMOD_CMD ]] && echo Lmod || echo Environment Modules
    export LMOD_TERSE_DECORATIONS=no LMOD_PAGER=none LMOD_COLORIZE=no MODULES_COLOR=never
    part available; module -t avail 2>&1
    part defaults; module -t -d avail 2>&1
    if [[ $LMOD_CMD ]]; then
        part spider; nice "${LMOD_CMD%/*}/spider" -o spider-json "$MODULEPATH"
    else
        part whatis; module whatis 2>&1
    fi
fi
part end
"""


def ask_a_login_shell(seconds: float) -> Dict[str, str]:
    """Each part's output. It goes to a file, since a profile's daemon could hold a pipe open."""
    with tempfile.TemporaryFile() as output:
        shell = subprocess.Popen(
            ["/bin/bash", "-lc", SCRIPT],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            shell.wait(seconds)
        except subprocess.TimeoutExpired:
            os.killpg(shell.pid, signal.SIGKILL)
        output.seek(0)
        pieces = output.read().decode(errors="replace").split("\nmuster-part: ")[1:]
    return {name: text for name, _, text in (piece.partition("\n") for piece in pieces)}


def terse_lines(text: str) -> Iterator[Tuple[str, List[str]]]:
    """Each module's name, and its symbols. Headings, folders and forbidden modules are left out."""
    for line in text.split("\n"):
        found = TERSE.fullmatch(line.strip())
        if found and not found.group(1).endswith(("/", ":")):
            name, symbols, tags = found.groups("")
            if not {"F", "H", "forbidden", "hidden"}.intersection(tags.split(":")):
                yield name, symbols.split(":")


def spidered(text: str) -> Iterator[Json]:
    with suppress(ValueError, AttributeError):  # cut short, or Lua's empty table
        for files in json.loads(text[text.index("{") :]).values():
            yield from (each for each in files.values() if not each.get("hidden"))


def descriptions_in(whatis: str) -> Dict[str, str]:
    lines: Dict[str, List[str]] = {}
    for name, _, text in (line.strip().partition(": ") for line in whatis.split("\n")):
        lines.setdefault(name, []).append(text)
    return {name: description_among(texts) for name, texts in lines.items()}


def description_among(whatis: List[str]) -> str:
    labelled = [text.partition(":")[2] for text in whatis if text.lower().startswith("description")]
    return " ".join([*filter(None, labelled), *whatis, ""][0].split())[:MAX_DESCRIPTION]


def modules_in(parts: Dict[str, str]) -> List[Json]:
    """One for each way to load a module: a hierarchy may hold it under several compilers."""
    available = dict(terse_lines(parts.get("available", "")))
    defaults = {name for name, _ in terse_lines(parts.get("defaults", ""))}
    descriptions = descriptions_in(parts.get("whatis", ""))
    ways: Set[Tuple[str, ...]] = {(name,) for name in available}
    for each in spidered(parts.get("spider", "")):
        name = each.get("fullName", "")
        descriptions[name] = description_among(each.get("whatis") or []) or descriptions.get(
            name, ""
        )
        ways.update((name, *parents) for parents in each.get("parentAA") or [])

    def described(name: str, *needs: str) -> Json:
        symbols = [] if needs else available[name]
        is_alias = any(symbol.startswith("@") for symbol in symbols)
        is_default = "default" in symbols or (name in defaults and "/" in name and not needs)
        return {
            "name": name,
            "needs": needs,
            "description": descriptions.get(name, ""),
            "default": is_default and not is_alias,
            "alias": is_alias,
        }

    plain = (way for way in ways if all(re.fullmatch(NAME, name) for name in way))
    nearest = sorted((way for way in plain if len(way) <= MAX_NEEDS), key=len)
    return [described(*way) for way in nearest[:MAX_MODULES]]


def main() -> None:
    parts = ask_a_login_shell(json.loads(sys.stdin.readline())["seconds"])
    if "system" not in parts:
        sys.exit("A login shell did not get through its profile, which may call exit or exec.")
    if "defaults" not in parts and "end" not in parts:
        sys.exit("`module avail` did not finish in time.")
    listing = {
        "system": parts["system"].strip().partition("\n")[0],
        "modules": modules_in(parts),
        "conda": bool(parts["conda"].strip()),
        "complete": "end" in parts,
    }
    print(json.dumps(listing))


if __name__ == "__main__":
    main()
