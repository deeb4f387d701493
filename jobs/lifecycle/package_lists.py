"""The packages that an attempt ran with. Attempts with the same packages share one row."""

import json
from typing import Any, NamedTuple

from jobs.hashing import digest_of
from jobs.models import Attempt, PackageList

PYTHON, CONDA = "python", "conda:"


class Packages(NamedTuple):
    python: str
    pip: dict[str, str]
    # Those that are not Python's, such as cudatoolkit.
    conda: dict[str, str]

    # In a template, `pip.items` would be the version of a package called items.
    @property
    def pip_items(self) -> list[tuple[str, str]]:
        return list(self.pip.items())

    @property
    def conda_items(self) -> list[tuple[str, str]]:
        return list(self.conda.items())

    @property
    def requirements(self) -> str:
        lines = [f"# Python {self.python}"]
        lines += [f"{name}=={version}" for name, version in self.pip.items()]
        lines += [f"# conda: {name}={version}" for name, version in self.conda.items()]
        return "\n".join(lines) + "\n"


def keep(attempt: Attempt, record: dict[str, Any]) -> None:
    """The first list stands, since a script could go on writing others."""
    lacking = Attempt.objects.filter(pk=attempt.pk, package_list=None)
    if not lacking.exists():
        return
    conda = {CONDA + name: version for name, version in record["conda"].items()}
    packages = {**record["pip"], **conda, PYTHON: record["python"]}
    digest = digest_of(json.dumps(packages, sort_keys=True))
    shared, _ = PackageList.objects.get_or_create(digest=digest, defaults={"packages": packages})
    lacking.update(package_list=shared)


def packages_of(attempt: Attempt) -> Packages | None:
    if not attempt.package_list:
        return None
    pip = dict(sorted(attempt.package_list.packages.items()))
    conda = {n.removeprefix(CONDA): pip.pop(n) for n in list(pip) if n.startswith(CONDA)}
    return Packages(pip.pop(PYTHON, ""), pip, conda)


def why_none(attempt: Attempt) -> str:
    if not attempt.ended:
        return "The packages are listed when the tasks start."
    if not any(name.startswith("task-") for name in attempt.records):
        return "No task started, so no packages were listed."
    return "No packages were listed for this attempt. Earlier releases of Muster kept no list."
