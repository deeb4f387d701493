"""A cluster's nodes are listed once a poll interval, by whichever account comes first."""

import logging

from django.utils import timezone

from jobs.models import Cluster
from jobs.models.rows import update
from jobs.schedulers.base import SchedulerUnavailable
from jobs.transport import Connection, Unreachable

# One member's login supplies it, and everyone's pages read it. A node takes about 170 bytes.
MOST_BYTES = 4 * 1024**2

logger = logging.getLogger(__name__)


def refresh(connection: Connection, cluster: Cluster) -> None:
    scheduler = cluster.scheduler
    found = scheduler.parse_inventory(connection.run(scheduler.inventory_command()))
    if len(found.model_dump_json()) > MOST_BYTES:
        raise SchedulerUnavailable("The list of nodes is too long to keep.")
    update(cluster, inventory_data=found.model_dump(mode="json"), inventory_at=timezone.now())


def refresh_if_due(connection: Connection, cluster: Cluster) -> None:
    now = timezone.now()
    due = Cluster.objects.filter(pk=cluster.pk, inventory_due__lte=now)
    if due.update(inventory_due=now + cluster.poll_interval):
        try:
            refresh(connection, cluster)
        except (SchedulerUnavailable, Unreachable) as error:
            logger.info("%s did not list its nodes: %s", cluster, error)
