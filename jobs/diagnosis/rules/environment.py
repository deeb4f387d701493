"""The environment lacks something, or has a version that the script was not written for."""

from jobs.diagnosis.rules.rule import Rule
from jobs.frameworks import combined
from jobs.frameworks.causes import NO_MODULE

RULES = (
    *Rule.for_each(combined.causes(lambda own: own.environment)),
    Rule(
        "package-missing",
        [
            rf"{NO_MODULE}(?P<what>[\w.]+)",
            r"Missing optional dependency '(?P<what>[\w.]+)'",
            r"^ImportError: .{0,200}pip install (?:-U |--upgrade )?(?P<what>\w[\w-]*)",
            r"^ImportError: Could not import (?P<what>PIL)\b",
        ],
        "{task} could not import {what}: the module is not installed in its environment.",
        "Install the package that provides {what}, or choose an environment that has it. If it "
        "is your own code, upload the whole folder.",
    ),
    Rule(
        "library-missing",
        [
            r"(?<![\w.+-])(?P<what>[\w.+-]{1,100}): cannot open shared object file",
            r"version `(?P<what>(?:GLIBC|GLIBCXX|CXXABI)_[\d.]+)' not found",
        ],
        "{task} needs the system library {what}, which its node does not have.",
        "Load the module that provides it in the environment's set-up, or use a container.",
    ),
)

# These are tried on a node's set-up output.
SETUP_RULES = (
    Rule(
        "conda-not-ready",
        ["Run 'conda init'|not been properly configured to use 'conda activate'"],
        "conda is not initialised in a batch job's shell.",
        'Put `eval "$(conda shell.bash hook)"` before `conda activate` in the set-up.',
    ),
    Rule(
        "conda-environment-missing",
        [
            r"Could not find conda environment: (?P<what>\S+)",
            r"Not a conda environment: (?P<what>\S+)",
        ],
        "There is no conda environment named {what}.",
        "Correct its name in the set-up. `conda env list` on the cluster shows them all.",
    ),
    Rule(
        "module-unknown",
        [
            r"Unable to locate a modulefile for '(?P<what>[^']+)'",
            r'module\(s\) are unknown: "(?P<what>[^"]+)"',
        ],
        "The cluster has no module named {what}.",
        "Correct its name in the set-up. `module avail` on the cluster shows them all.",
    ),
    Rule(
        "command-missing",
        [r"(?<!\S)(?P<what>[^\s:]{1,200}): (?:(?:[Cc]ommand )?not found|No such file)"],
        "The node could not find {what}.",
        "Correct the environment's set-up or its Python. Compute nodes may lack folders and "
        "programs that the login node has.",
    ),
)
