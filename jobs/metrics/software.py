"""How several jobs' code and packages differ."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from jobs import access
from jobs.metrics.differences import Difference
from jobs.models import Attempt, Job, PackageList, ScriptVersion, User
from jobs.scripts import diffs

Shared = TypeVar("Shared", ScriptVersion, PackageList)
MAX_NAMED = 4


@dataclass(frozen=True)
class Group(Generic[Shared]):
    """Jobs that ran the same thing."""

    shared: Shared
    jobs: list[Job]

    @property
    def label(self) -> str:
        return _numbers(self.jobs)


@dataclass(frozen=True)
class CodeComparison:
    groups: list[Group[ScriptVersion]]
    # The group whose files are compared with the first's.
    new: Group[ScriptVersion] | None = None
    files: list[diffs.FileDiff] = field(default_factory=list)
    count: int = 0
    has_withheld: bool = False
    is_on_cluster: bool = False

    @property
    def private_files(self) -> frozenset[str]:
        """Their owner sees these folded away, so that a screen can be shared."""
        assert self.new
        return self.groups[0].shared.private_files | self.new.shared.private_files


@dataclass(frozen=True)
class PackageComparison:
    groups: list[Group[PackageList]]
    # With a value for each group.
    rows: list[Difference]
    same: int
    # The jobs that have no list.
    unknown: str


def compare_code(jobs: Sequence[Job], viewer: User, chosen: int = 0) -> CodeComparison:
    """The first job's against the `chosen` job's, or else against the next that differs."""
    first, *others = groups = _grouped(jobs, lambda job: job.script_version)
    if not others:
        return CodeComparison(groups)
    new = next((each for each in others if chosen in [job.pk for job in each.jobs]), others[0])
    pair = first.shared, new.shared
    if any(version.cluster_path for version in pair):
        return CodeComparison(groups, new, is_on_cluster=True)
    # Not even whether they differ, or anyone could test a guess by running it.
    withheld = {path for version in pair for path in access.files_withheld_from(viewer, version)}
    files, count = diffs.between(*pair, left_out=withheld)
    return CodeComparison(groups, new, files, count, bool(withheld))


def compare_packages(jobs: Sequence[Job]) -> PackageComparison:
    """As of each job's latest attempt that has a list."""
    listed = Attempt.objects.filter(job__in=jobs, package_list__isnull=False).order_by("number")
    ids = dict(listed.values_list("job", "package_list"))
    lists = PackageList.objects.in_bulk(set(ids.values()))
    groups = _grouped([job for job in jobs if job.pk in ids], lambda job: lists[ids[job.pk]])
    tables = [group.shared.packages for group in groups]
    names = sorted({name for each in tables for name in each}, key=lambda n: (n != "python", n))
    every = [Difference(name, [table.get(name) for table in tables]) for name in names]
    rows = [row for row in every if len(set(row.values)) > 1]
    rows.sort(key=lambda row: None in row.values)  # Changed versions first.
    unknown = _numbers([job for job in jobs if job.pk not in ids])
    return PackageComparison(groups, rows, len(every) - len(rows), unknown)


def _grouped(jobs: Sequence[Job], shared: Callable[[Job], Shared]) -> list[Group[Shared]]:
    found: dict[Shared, list[Job]] = {}
    for job in jobs:
        found.setdefault(shared(job), []).append(job)
    return [Group(*each) for each in found.items()]


def _numbers(jobs: Sequence[Job]) -> str:
    named = ", ".join(f"#{job.pk}" for job in jobs[:MAX_NAMED])
    return f"{named} and {len(jobs) - MAX_NAMED} more" if len(jobs) > MAX_NAMED else named
