"""Code that people bring: reading it, checking it without running it, and keeping versions."""

from typing import TYPE_CHECKING

from jobs.uploads.advice import Advice, advise

if TYPE_CHECKING:
    from jobs.models import EnvironmentVersion, ScriptVersion
    from jobs.planning.spec import JobSpec

__all__ = ["Advice", "warnings_for"]


def warnings_for(
    version: "ScriptVersion", spec: "JobSpec", environment: "EnvironmentVersion | None"
) -> list[Advice]:
    """What may go wrong when this job runs this code there."""
    # The client imports this package, and must start without Django.
    from jobs.uploads.library import facts_of

    found, legacy = (environment.found, environment.legacy_keras) if environment else ({}, False)
    return advise(facts_of(version, spec.entry), spec, found, legacy)
