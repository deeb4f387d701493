"""Lists of jobs in which a sweep is one row."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from jobs.models import Job, State, Sweep
from jobs.models.jobs import JobQuerySet
from jobs.models.sweep_counts import RunCounts, counts_of, first_waiting_runs
from jobs.submission.tagging import Labels, labels_of

# A job's id, and its sweep's.
Place = tuple[int, int | None]


@dataclass
class SweepRow:
    sweep: Sweep
    # The run that gave the sweep its place in the list or, if the sweep waits, its next.
    job: Job
    counts: RunCounts
    # Of its runs that pass the list's filters.
    matching: RunCounts
    labels: Labels


def one_run_each(places: Iterable[Place]) -> list[Place]:
    """Without any run of a sweep but the first."""
    firsts: dict[Place, Place] = {}
    for place in places:
        firsts.setdefault((0, place[1]) if place[1] else place, place)
    return list(firsts.values())


def first_places(ordered: JobQuerySet, wanted: int, skip: Collection[int] = ()) -> list[Place]:
    """The first jobs, with one run for each sweep. It reads little further than it must."""
    rows = ordered.values_list("pk", "sweep")
    places: list[Place] = []
    start, end = 0, wanted
    while len(places) < wanted:
        batch = list(rows[start:end])
        places = one_run_each([*places, *(place for place in batch if place[1] not in skip)])
        if len(batch) < end - start:
            break
        start, end = end, 3 * end
    return places[:wanted]


def rows_at(
    places: Sequence[Place], jobs: JobQuerySet, filtered: JobQuerySet | None = None
) -> list[Job | SweepRow]:
    """`jobs` says what to load, and a place whose job is not among them is left out."""
    ids = [sweep_id for _, sweep_id in places if sweep_id]
    sweeps, counts = Sweep.objects.defer("grid").in_bulk(ids), counts_of(ids)
    next_runs = first_waiting_runs([pk for pk in ids if counts[pk].state == State.WAITING])
    places = [(next_runs.get(sweep or 0, pk), sweep) for pk, sweep in places]
    found = jobs.prefetch_related("tags").in_bulk([pk for pk, _ in places])
    matching = counts if filtered is None else counts_of(ids, among=filtered)
    labels = labels_of(ids)
    return [
        SweepRow(sweeps[sweep], found[pk], counts[sweep], matching[sweep], labels[sweep])
        if sweep
        else found[pk]
        for pk, sweep in places
        if pk in found
    ]
