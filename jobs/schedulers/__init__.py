from jobs.schedulers.base import Scheduler

SCHEDULERS: dict[str, type[Scheduler]] = {}
