"""What the form offers as a job's inputs."""

from functools import cached_property

from jobs import access
from jobs.hashing import digest_of
from jobs.models import ACTIVE, Dataset, Job, State
from portal.pages.new_job.choices import Choices

MAX_LISTED_JOBS = 20


class InputSources:
    def __init__(self, choices: Choices) -> None:
        self.user, self.lab, self.cluster = choices.user, choices.lab, choices.cluster

    @cached_property
    def datasets(self) -> list[Dataset]:
        return list(self.lab.datasets.filter(cluster=self.cluster)) if self.lab else []

    @cached_property
    def jobs(self) -> list[Job]:
        """The person's latest that have an output, or may come to have one."""
        jobs = access.jobs_visible_to(self.user).filter(owner=self.user, cluster=self.cluster)
        jobs = jobs.filter(state__in=(*ACTIVE, State.SUCCEEDED), files_deleted=False, sweep=None)
        return list(jobs.only("name", "state").order_by("-id")[:MAX_LISTED_JOBS])

    @property
    def is_empty(self) -> bool:
        return not (self.datasets or self.jobs)

    @property
    def key(self) -> str:
        return digest_of(repr([self.datasets, [(job.pk, job.state) for job in self.jobs]]))
