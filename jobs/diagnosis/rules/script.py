"""The script's own arguments, files and numbers."""

import re

from jobs.diagnosis.rules.rule import PATH, Rule
from jobs.frameworks.causes import Clue

# File errors from a framework's compiled code give a path without quotes, spaces and all.
NATIVE_PATH = r"(?:^|: |\}\} )\s*(?P<what>(?:(?!: |\}\})[^;]){1,500})"
UNKNOWN_ARGUMENT = (
    r"error: unrecognized arguments?: (?P<what>.+)",
    r"Unknown command line flag '(?P<what>[^']+)'",
    r"(?i:error: no such option):? '?(?P<what>-[\w-]+)",
    r"GetoptError: option (?P<what>\S+) not recognized",
    r"Could not consume arg: (?P<what>\S+)",
)
NEEDED_ARGUMENT = (
    r"error: the following arguments are required: (?P<what>.+)",
    r"[Ff]lag (?P<what>--[\w-]+) must (?:have a value|be specified)",
    r"Error: Missing (?:option|argument) '(?P<what>[^']+)'",
)


def _is_role_flag(clue: Clue) -> bool:
    flags = {flag.lstrip("-") for _, flag in clue.case.spec.flag_names if flag}
    return not flags.isdisjoint(re.findall(r"\w[\w.-]*", clue.what))


RULES = (
    Rule(
        "role-flags-rejected",
        UNKNOWN_ARGUMENT,
        "The script rejected the role flags that Muster passed as arguments: {what}.",
        "Turn role flags off, or rename them to the flags that the script takes.",
        {"role_flags": False},
        when=lambda clue: clue.case.spec.role_flags and _is_role_flag(clue),
        printed=True,
    ),
    Rule(
        "role-flags-needed",
        NEEDED_ARGUMENT,
        "The script expects its role as arguments: {what}.",
        "Turn role flags on, and Muster passes them to each task.",
        {"role_flags": True},
        when=lambda clue: not clue.case.spec.role_flags and _is_role_flag(clue),
        printed=True,
    ),
    Rule(
        "argument-unknown",
        UNKNOWN_ARGUMENT,
        "The script rejected an argument that it does not know: {what}.",
        "Correct or remove it in the job's arguments.",
        context="^[Uu]sage: ",
        printed=True,
    ),
    Rule(
        "argument-missing",
        NEEDED_ARGUMENT,
        "The script needs an argument that it was not given: {what}.",
        "Add it to the job's arguments.",
        context="^[Uu]sage: ",
        printed=True,
    ),
    Rule(
        "argument-missing",
        ["^IndexError: list index out of range", "^ValueError: not enough values to unpack"],
        "The script reads more arguments from sys.argv than it was given.",
        "Add them to the job's arguments.",
        frames=r"\bargv\b.*\Z",
    ),
    Rule(
        "argument-invalid",
        [
            r"error: (?P<what>(?:argument \S+:|ambiguous option:|one of the arguments) .+)",
            r"Flags parsing error: (?P<what>.+)",
            r"^Error: (?P<what>Invalid value for .+?)\.?$",
        ],
        "The script rejected an argument: {what}.",
        "Correct it in the job's arguments.",
        context="^[Uu]sage: ",
        printed=True,
    ),
    Rule(
        "syntax",
        [r"^(?:Syntax|Indentation|Tab)Error: (?P<what>.+?)(?:\. .*|[.?])?$"],
        "Python could not read the script: {what}.",
        "Correct the line shown. If it runs on your computer, the environment's Python is older.",
    ),
    Rule(
        "notebook-code",
        [r"name '(?P<what>get_ipython|display)' is not defined"],
        "The script calls {what}, which exists only in a notebook.",
        "Remove those lines, or upload the notebook itself and let Muster convert it.",
    ),
    Rule(
        "needs-input",
        ["^EOFError: EOF when reading a line"],
        "The script asked for typed input, and a job has no keyboard.",
        "Remove the call to input(), or pass the answer as an argument.",
    ),
    Rule(
        "nan-loss",
        [
            "NanLossDuringTrainingError|Model diverged with loss = NaN|Nan in summary histogram",
            "Tensor had (?:NaN|Inf)|Detected Infinity or NaN|NaN or Inf loss encountered",
        ],
        "Training diverged in {task}: its values became NaN or infinite.",
        "Lower the learning rate, clip the gradients, and check the data for NaN.",
        context="Model diverged",
    ),
    Rule(
        "file-missing",
        [
            r"unable to open file: name = '(?P<what>[^']+)', errno = 2\b",
            rf"No such file or directory: {PATH}",
            rf"{NATIVE_PATH}; No such file or directory",
            rf"(?:No files matched pattern:|Failed to find any matching files for) {PATH}",
            r"No files match `file_pattern` (?P<what>.+?)\.?$",
            rf"NotFoundError: .{{0,200}}file not found: {PATH}",
            rf"(?:Could not find directory|or directory found at|does not exist at:) {PATH}",
            r"File not found: filepath=(?P<what>.+?)\. Please",
            r"^(?:FileNotFound|OS|IO)Error: (?P<what>.+) not found\.$",
            r"^\w+: .{0,80}?(?<![^\s'])(?P<what>[\w.~-]*/[\w./-]+)'? (?:does not|doesn't) exist",
            rf"^FileNotFoundError: .{{0,30}}(?:File|No such file:) {PATH}",
            r"^FileNotFoundError|No such file or directory",
        ],
        "{task} could not find the file or folder {what}.",
        "Tasks start in the project's top folder. Upload the file with the script, link a cluster "
        "folder in as data, or give a full path that the compute nodes can see.",
        what="that it tried to open",
    ),
    Rule(
        "permission",
        [
            rf"(?:Permission denied|Read-only file system): {PATH}",
            rf"{NATIVE_PATH}; (?:Permission denied|Read-only file system)",
        ],
        "{task} does not have permission to use {what}.",
        "Write results under the folder in MUSTER_OUTPUT_DIR, and check that your cluster account "
        "can read the data.",
    ),
    Rule(
        "no-internet",
        [r"URL fetch failure on (?P<what>\S+?):? .{0,20}(?:\[Errno|timed out|Tunnel)"],
        "{task} could not download {what}.",
        "Many compute nodes cannot reach the internet. Download it once on the login node, and "
        "link its folder in as data.",
    ),
)
