"""Finding the jobs and the data sets that a job names in `after` and `inputs`."""

from collections.abc import Iterator

from jobs import access
from jobs.errors import Invalid, Problem, invalid
from jobs.models import Account, Job, Lab, User
from jobs.planning.spec import JobSpec


def parents_of(user: User, account: Account, spec: JobSpec) -> tuple[Job, ...]:
    """Raises Invalid."""
    if not spec.parent_ids:
        return ()
    visible = access.jobs_visible_to(user).for_display().in_bulk(spec.parent_ids)
    if problems := list(_problems(spec, account, visible)):
        raise Invalid(*problems)
    return tuple(visible[job_id] for job_id in spec.parent_ids)


def dataset_paths(lab: Lab, account: Account, spec: JobSpec) -> dict[str, str]:
    """By the inputs' names. Raises Invalid."""
    wanted = {name: each.dataset for name, each in spec.inputs.items() if each.dataset}
    if not wanted:
        return {}
    paths = dict(lab.datasets.filter(cluster=account.cluster_id).values_list("name", "path"))
    if missing := next((name for name in wanted.values() if name not in paths), None):
        known = ", ".join(list(paths)[:20])
        advice = f"It has: {known}." if known else "Name one on the Files page."
        raise invalid("inputs", f"{lab} has no data set “{missing}” on {account.cluster}. {advice}")
    return {name: paths[dataset] for name, dataset in wanted.items()}


def _problems(spec: JobSpec, account: Account, visible: dict[int, Job]) -> Iterator[Problem]:
    for job_id in spec.parent_ids:
        uses_output = job_id in spec.input_job_ids
        if job_id not in visible:
            yield Problem("inputs" if uses_output else "after", f"Your labs have no job {job_id}.")
        elif uses_output and (obstacle := _why_unreadable(visible[job_id], account)):
            yield Problem("inputs", obstacle)


def _why_unreadable(parent: Job, account: Account) -> str:
    output = f"The output of job {parent.pk}"
    if parent.cluster_id != account.cluster_id:
        return f"{output} is on {parent.cluster}. Run this job there too."
    if parent.account_id != account.pk:
        return (
            f"{output} is in a folder that only the login {parent.account.login} can open. "
            f"Ask {parent.owner} to move it to a shared folder, and name that as a data set."
        )
    return f"{output} has been deleted." if parent.files_deleted else ""
