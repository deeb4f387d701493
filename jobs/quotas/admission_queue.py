"""The admission queue: which waiting job goes next, and what holds the others. It changes nothing.

Members take turns, the one with the least recent use first. A job that lacks only GPUs keeps
those behind it from taking them. One that smaller, later jobs keep passing goes to the front.
"""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from django.db.models import Exists, OuterRef

from jobs.errors import Problem
from jobs.models import Cluster, Dependency, Lab, State
from jobs.models.clusters import AT_SUBMIT_LIMIT
from jobs.planning.values import format_minutes
from jobs.quotas import messages, submit_limits
from jobs.quotas.periods import date_of
from jobs.quotas.quota_usage import SLACK, Ceilings, Quota, QuotaUsage

MOST_PASSES = 3
# Further back, a job hears only roughly where it is, or each start would rewrite the whole line.
EXACT_PLACES = 100


@dataclass(eq=False, slots=True)
class WaitingJob:
    """A waiting job. The first fields are columns of its row."""

    id: int
    owner_id: int
    cluster_id: int
    gpus: int
    walltime_minutes: int
    name: str = ""
    owner__username: str = ""
    sweep_id: int | None = None
    sweep__at_once: int | None = None
    hold: str = ""
    moved_up: datetime | None = None
    passed_over: int = 0
    waiting_for: str = ""
    # The jobs that have yet to succeed before it may start.
    parent_ids: tuple[int, ...] = field(default=(), kw_only=True)

    # What this pass found. A job with no sentence may start.
    sentence: str = field(default="", init=False)
    place: int | None = field(default=None, init=False)
    # The name of the amount that holds it.
    lacks: str = field(default="", init=False)
    is_held_by_own_limit: bool = field(default=False, init=False)
    never_fits: bool = field(default=False, init=False)
    is_under_a_submit_limit: bool = field(default=False, init=False)

    @property
    def gpu_hours(self) -> float:
        return self.gpus * self.walltime_minutes / 60

    @property
    def is_overdue(self) -> bool:
        return self.passed_over >= MOST_PASSES

    def is_passed_by(self, other: "WaitingJob") -> bool:
        if self.is_held_by_own_limit and other.owner_id != self.owner_id:
            return False
        if self.lacks == "gpu_hours":
            return other.id > self.id and 0 < other.gpu_hours < self.gpu_hours
        return other.id > self.id and 0 < other.gpus < self.gpus


def waiting_jobs_in(lab: Lab) -> list[WaitingJob]:
    unmet = Dependency.objects.unmet()
    jobs = lab.jobs.filter(state=State.WAITING)
    rows = jobs.values_list(*WaitingJob.__match_args__, Exists(unmet.filter(job=OuterRef("pk"))))
    parents: dict[int, tuple[int, ...]] = defaultdict(tuple)
    if any(has_parents for *_, has_parents in rows):
        edges = unmet.filter(job__in=jobs).order_by("parent").values_list("job", "parent")
        for job_id, parent_id in edges:
            parents[job_id] += (parent_id,)
    return [WaitingJob(*row[:-1], parent_ids=parents[row[0]]) for row in rows]


def too_big(ceilings: Ceilings, job: WaitingJob, whose: str = "your") -> Iterator[Problem]:
    """The limits that it would exceed even if nothing else ran."""
    for quota in ceilings.quotas_over(job.owner_id, job.cluster_id):
        if quota.max_gpus is not None and job.gpus > quota.max_gpus:
            limit = messages.limit(quota, "max_gpus", ceilings.lab, whose)
            yield Problem("gpus_per_node", f"It needs {messages.gpus(job.gpus)}, over {limit}.")
        longest = quota.max_walltime_minutes
        if longest is not None and job.walltime_minutes > longest:
            limit = messages.limit(quota, "max_walltime_minutes", ceilings.lab, whose)
            asked = format_minutes(job.walltime_minutes)
            yield Problem("walltime_minutes", f"It asks for {asked}, over {limit}.")
        if quota.gpu_hours is not None and job.gpu_hours > quota.gpu_hours + SLACK:
            limit = messages.limit(quota, "gpu_hours", ceilings.lab, whose)
            cost = f"{messages.gpus(job.gpus)} × {format_minutes(job.walltime_minutes)}"
            message = f"It would reserve {messages.hours(job.gpu_hours)} ({cost}), over {limit}."
            yield Problem("walltime_minutes", message)


class AdmissionQueue:
    """One pass over the waiting jobs. Those that may start are added to `quota_usage`."""

    def __init__(self, quota_usage: QuotaUsage, jobs: list[WaitingJob]) -> None:
        self.quota_usage = quota_usage
        self.lab = quota_usage.lab
        self.starting: list[WaitingJob] = []
        self.waiting: list[WaitingJob] = []
        self._paused = _paused_clusters(self.lab)
        self._holding = {held.job for held in quota_usage.held if not held.freed}
        self._in_sweep = Counter(held.sweep for held in quota_usage.held if not held.freed)
        # Where no job has met one yet, the first to be submitted finds out.
        has_met_one = any(job.waiting_for.startswith(AT_SUBMIT_LIMIT) for job in jobs)
        self._submit_limits = submit_limits.over_jobs_of(self.lab) if has_met_one else {}
        tried = self._submit_limits.keys() - {job.id for job in jobs}
        self._limits_being_tried = {self._submit_limits[job_id] for job_id in tried}
        # What jobs further ahead are waiting for.
        self._gpus_claimed: Counter[Quota] = Counter()
        self._hours_claimed: dict[Quota, float] = defaultdict(float)
        self._places = 0
        for job in self._in_order(jobs):
            job.sentence = self._set_aside(job) or self._held_by_quota(job)
            if job.sentence:
                self.waiting.append(job)
            else:
                self._start(job)

    def _in_order(self, jobs: list[WaitingJob]) -> Iterator[WaitingJob]:
        """Each job is judged before the next is chosen: only one with a turn uses it up."""
        use = self.quota_usage.recent_use.copy() if jobs else {}
        queues: dict[int, deque[WaitingJob]] = defaultdict(deque)
        for job in sorted(jobs, key=lambda job: (_precedence(job), job.id)):
            queues[job.owner_id].append(job)

        def turn(owner: int) -> tuple[tuple[int, float], float, int, int]:
            first = queues[owner][0]
            return _precedence(first), round(use[owner], 9), first.id, owner

        turns = sorted(turn(owner) for owner in queues)
        while turns:
            owner = heapq.heappop(turns)[-1]
            yield (job := queues[owner].popleft())
            if job.lacks == "max_gpus" or not job.sentence:
                use[owner] += job.gpu_hours
            if queues[owner]:
                heapq.heappush(turns, turn(owner))

    def _set_aside(self, job: WaitingJob) -> str:
        if job.hold:
            return job.hold
        if self.lab.paused:
            return (
                f"Waiting: lab {self.lab} is paused. {messages.sentence(self.lab.notice)}".strip()
            )
        if job.cluster_id in self._paused:
            return self._paused[job.cluster_id]
        if problem := next(too_big(self.quota_usage, job, f"{job.owner__username}'s"), None):
            job.never_fits = True
            return f"Waiting for a higher limit. {problem.message}"
        if job.parent_ids:
            return f"Waiting for {messages.jobs(job.parent_ids)} to succeed."
        if job.id in self._holding:
            return "Waiting for its last attempt to leave the nodes."
        if job.sweep__at_once and self._in_sweep[job.sweep_id] >= job.sweep__at_once:
            return f"Waiting for its turn in the sweep, which runs {job.sweep__at_once} at once."
        if limit := self._submit_limits.get(job.id):
            job.is_under_a_submit_limit = True
            if limit.retry_at > self.quota_usage.now or limit in self._limits_being_tried:
                return limit.sentence
        return ""

    def _held_by_quota(self, job: WaitingJob) -> str:
        if not job.gpus:
            return ""
        quotas = self.quota_usage.quotas_over(job.owner_id, job.cluster_id)
        if quota := self._short_of_hours(job, quotas):
            job.lacks = "gpu_hours"
        elif quota := self._short_of_gpus(job, quotas):
            job.lacks = "max_gpus"
        else:
            return ""
        job.is_held_by_own_limit = quota.user_id is not None
        job.place = self._places = self._places + 1
        limit = messages.limit(quota, job.lacks, self.lab, f"{job.owner__username}'s")
        if job.place > EXACT_PLACES:
            ahead = (job.place - 1) // EXACT_PLACES * EXACT_PLACES
            return f"Waiting under {limit}. At least {ahead:,} jobs are ahead of it in line."
        return f"Waiting under {limit}: {self._shortfall(job, quota)}. Place {job.place} in line."

    def _short_of_hours(self, job: WaitingJob, quotas: list[Quota]) -> Quota | None:
        for quota in quotas:
            if quota.gpu_hours is None:
                continue
            unspent = quota.gpu_hours - quota.hours_used + SLACK
            if job.gpu_hours > unspent - quota.hours_reserved - self._hours_claimed[quota]:
                if job.is_overdue and job.gpu_hours <= unspent:
                    self._hours_claimed[quota] += job.gpu_hours
                return quota
        return None

    def _short_of_gpus(self, job: WaitingJob, quotas: list[Quota]) -> Quota | None:
        capped = [(quota, left) for quota in quotas if (left := quota.gpus_left) is not None]
        for index, (quota, left) in enumerate(capped):
            if job.gpus > left - self._gpus_claimed[quota]:
                # No wider: GPUs that a member's own limit denies them are for others to use.
                self._gpus_claimed.update({q: job.gpus for q, _ in capped[: index + 1]})
                return next((q for q, left in capped if job.gpus > left), quota)
        return None

    def _shortfall(self, job: WaitingJob, quota: Quota) -> str:
        by_gpus = job.lacks == "max_gpus"
        needs, left = (job.gpus, quota.gpus_left) if by_gpus else (job.gpu_hours, quota.hours_left)
        text = f"it needs {messages.number(needs)}, with {messages.number(left or 0)}"
        if needs <= (left or 0):
            return f"{text} free but kept for a job ahead of it"
        if by_gpus:
            return f"{text} free"
        if needs <= (quota.gpu_hours or 0) - quota.hours_used + SLACK:
            return f"{text} left until other jobs return what they reserved"
        renewal = date_of(self.quota_usage.period.end)
        return f"{text} left until {renewal.day} {renewal:%B}"

    def _start(self, job: WaitingJob) -> None:
        self.starting.append(job)
        self._in_sweep[job.sweep_id] += 1
        if job.is_under_a_submit_limit:
            self._limits_being_tried.add(self._submit_limits[job.id])
        for quota in self.quota_usage.quotas_over(job.owner_id, job.cluster_id):
            quota.gpus_held += job.gpus
            quota.hours_reserved += job.gpu_hours

    def passes(self) -> dict[int, int]:
        """How many of the starting jobs pass each member's first job under a limit, by its id."""
        placed = [job for job in reversed(self.waiting) if job.place]
        firsts = {(job.owner_id, job.cluster_id, job.lacks): job for job in placed}
        counts = {job.id: sum(map(job.is_passed_by, self.starting)) for job in firsts.values()}
        return {job_id: count for job_id, count in counts.items() if count}


def _paused_clusters(lab: Lab) -> dict[int, str]:
    by_the_lab = lab.cluster_pauses.values_list("cluster", "cluster__name", "notice")
    by_the_site = Cluster.objects.filter(paused=True).order_by().values_list("pk", "name", "notice")
    return {
        cluster_id: f"Waiting: {name} is paused. {messages.sentence(notice)}".strip()
        for cluster_id, name, notice in sorted(by_the_lab.union(by_the_site))
    }


def _precedence(job: WaitingJob) -> tuple[int, float]:
    if job.moved_up:
        return 0, -job.moved_up.timestamp()
    return (1, job.id) if job.is_overdue else (2, 0)
