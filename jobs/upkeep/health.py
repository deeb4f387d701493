"""Whether the portal can do its work."""

from collections.abc import Iterable

from django.conf import settings
from django.db import DatabaseError, InterfaceError

from jobs.models import Cluster
from jobs.runtime import pubsub, workers

EFFECT = "Jobs on a cluster carry on, but new ones wait and pages are not kept up to date."


def problems() -> list[str]:
    """A sentence for each part that is not working."""
    try:
        found = stoppages(list(Cluster.objects.values_list("name", flat=True)))
    except (DatabaseError, InterfaceError):
        return ["The database is not answering."]
    if settings.REDIS_URL and not pubsub.can_reach_redis():
        found.append("Redis is not answering.")
    return found


def stoppages(clusters: Iterable[str]) -> list[str]:
    if not (slots := workers.alive()):
        return ["No worker is running."]
    if not workers.are_reconciling():
        return ["The workers are getting no work: beat or Redis has stopped."]
    if any(not slot.clusters for slot in slots):
        return []
    served = {name for slot in slots for name in slot.clusters}
    return [f"No worker serves {name}." for name in clusters if name not in served]
