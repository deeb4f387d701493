"""What the form asks of a job's inputs and parents, beyond what the API does."""

from collections.abc import Iterator

from jobs.errors import Problem
from jobs.files.path_checks import path_problems
from jobs.lifecycle.dependencies import why_stranded
from jobs.submission import Draft


def failed_parents(draft: Draft) -> Iterator[Problem]:
    """The API takes such a job and cancels it, so a program sees one outcome, however late."""
    for parent in draft.parents:
        if obstacle := why_stranded(parent):
            yield Problem("inputs" if parent.pk in draft.spec.input_job_ids else "after", obstacle)


def wrong_paths(draft: Draft) -> list[Problem]:
    """As the login node sees them now."""
    paths = {f"inputs {name}": path for name, path in input_paths(draft).items()}
    if draft.spec.data_path:
        paths["data_path"] = draft.spec.data_path
    found = path_problems(draft.owner, draft.cluster, paths) if paths else []
    return [Problem(each.field.partition(" ")[0], each.message) for each in found]


def input_paths(draft: Draft) -> dict[str, str]:
    given = {name: each.path for name, each in draft.spec.inputs.items() if each.path}
    return given | draft.dataset_paths
