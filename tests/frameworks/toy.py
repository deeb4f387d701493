"""Adds a made-up framework to Muster, and prints what each part of the portal then makes of it."""

import json
import sys
from pathlib import Path

import django

from jobs import frameworks
from jobs.frameworks.base import Framework, Recognition
from jobs.frameworks.causes import Cause, Causes
from jobs.frameworks.log_patterns import LogPatterns
from jobs.frameworks.progress import Kind, Report
from jobs.planning.modes import Mode
from jobs.static_analysis.facts import Finding


class Toy(Framework):
    label, package = "Toy", "toy"
    checked_packages = {"toy": "Toy"}
    log_patterns = LogPatterns(noise=("toy is warming up",))
    causes = Causes(gpus=[Cause("toy-broke", ["ToyError"], "{task} broke its toy.", "Mend it.")])

    def recognise(self, program):
        uses = [use for code in program for use in code.names if use.text == "toy.spread"]
        return Recognition(Mode.MULTI_WORKER, uses[0]) if uses else Recognition()

    def file_pitfalls(self, code):
        return [Finding.warning("toy", use, "Old.") for use in code.names if use.text == "toy.old"]

    def read_progress(self, line):
        return Report(Kind.BAR, {"loss": float(line[4:])}) if line.startswith("toy>") else None


def main(folder):
    frameworks.FRAMEWORKS += (Toy(),)
    django.setup()
    from jobs.clusters.environment_checks import Versions, describe
    from jobs.diagnosis.endings import explain
    from jobs.logs.noise import is_noise
    from jobs.metrics.lines import parse
    from jobs.preflight.check import check
    from tests.diagnosis.cases import make_case, raised

    facts = check("train.py", {"train.py": "import toy\ntoy.spread()\ntoy.old()\n"})
    found = Versions(found={"python": "3.11", "toy": "1.0"}, errors={}).found
    return {
        "mode": [facts.mode, facts.mode_reason],
        "findings": [(finding.kind, finding.line) for finding in facts.findings],
        "versions": describe(found),
        "noise": [is_noise("toy is warming up"), is_noise("Instructions for updating:")],
        "values": parse("toy> 0.5").values,
        "diagnosis": explain(make_case(folder, {"worker-0": raised("ToyError")}), "task").message,
    }


if __name__ == "__main__":
    print(json.dumps(main(Path(sys.argv[1]))))
