"""One notice for a whole sweep, when its last run has ended."""

from datetime import timedelta

from django.db.models import Count, Exists, Max, OuterRef, Q
from django.utils import timezone

from jobs import notices
from jobs.models import Job, Notice, State, Sweep, Topic
from jobs.models.sweep_counts import counts_of

# An ending that was missed is no news after this long.
STALE_AFTER = timedelta(days=1)
BATCH = 50


def run_ended(sweep_id: int) -> None:
    if Job.objects.active().filter(sweep=sweep_id).exists():
        Sweep.objects.filter(pk=sweep_id).exclude(noticed_at=None).update(noticed_at=None)
    else:
        _tell_of(Sweep.objects.get(pk=sweep_id))


def run_found(sweep_id: int) -> None:
    """A notice that counted a lost run is taken back, which leaves room for the true one."""
    sweep = Sweep.objects.get(pk=sweep_id)
    latest = sweep.jobs.aggregate(attempt=Max("current"))["attempt"]
    Notice.objects.filter(user=sweep.owner_id, key=_key(sweep, latest)).delete()


def catch_up() -> None:
    """Two last runs that end in concurrent transactions each see the other as active."""
    active = Job.objects.active().filter(sweep=OuterRef("pk"))
    for sweep in Sweep.objects.filter(~Exists(active), noticed_at=None)[:BATCH]:
        _tell_of(sweep)


def _tell_of(sweep: Sweep) -> None:
    now = timezone.now()
    by_owner = Q(state=State.CANCELLED, current__cancelled_by=sweep.owner_id)
    found = sweep.jobs.aggregate(
        attempt=Max("current"), ended=Max("ended"), news=Count("pk", filter=~by_owner)
    )
    if found["news"] and found["ended"] and now - found["ended"] < STALE_AFTER:
        counts = counts_of([sweep.pk])[sweep.pk]
        runs = "Its run has" if counts.total == 1 else f"All {counts.total:,} runs have"
        text = f"{runs} ended: {counts}."
        if first := sweep.jobs.exclude(by_owner | Q(state=State.SUCCEEDED)).order_by("pk").first():
            text += f" Job {first.pk}: {first.summary}"
        key, title = _key(sweep, found["attempt"]), f"{sweep.name}: {counts}"
        notices.tell([sweep.owner_id], Topic.JOB_ENDED, key, title, text, sweep.lab, sweep=sweep)
    Sweep.objects.filter(pk=sweep.pk).update(noticed_at=now)


def _key(sweep: Sweep, latest_attempt: int) -> str:
    """A rerun adds an attempt, and so is told of again."""
    return f"sweep:{sweep.pk}:{latest_attempt}"
