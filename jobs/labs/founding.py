"""What only a site admin does for a lab: creating it, and giving it clusters."""

from collections.abc import Collection

from django.db import transaction

from jobs import access, audit
from jobs.errors import invalid
from jobs.models import Cluster, Lab, State, User
from jobs.quotas import lock


@transaction.atomic
def create(name: str, clusters: Collection[str], by: User, as_its_admin: bool = False) -> Lab:
    access.require_site_admin(by)
    lab, is_new = Lab.objects.get_or_create(name=name)
    if not is_new:
        raise invalid("name", f"There is already a lab named {name}.")
    audit.record(by, "lab.create", f"Created the lab {lab}.", lab)
    set_clusters(lab, clusters, by)
    if as_its_admin:
        lab.memberships.create(user=by, is_admin=True)
        audit.record(by, "member.add", f"Added {by} as an admin.", lab)
    return lab


@transaction.atomic
def set_clusters(lab: Lab, names: Collection[str], by: User) -> None:
    access.require_site_admin(by)
    lock(lab.pk)
    clusters = list(Cluster.objects.filter(name__in=names))
    if unknown := set(names) - {cluster.name for cluster in clusters}:
        raise invalid("clusters", f"There is no cluster named {min(unknown)}.")
    dropped = lab.clusters.exclude(name__in=names)
    if job := lab.jobs.filter(state=State.WAITING, cluster__in=dropped).first():
        raise invalid("clusters", f"Jobs of {lab} wait for {job.cluster}. Cancel them first.")
    if set(clusters) != set(lab.clusters.all()):
        lab.limits.filter(cluster__in=dropped).delete()
        lab.cluster_pauses.filter(cluster__in=dropped).delete()
        lab.clusters.set(clusters)
        listed = ", ".join(map(str, clusters)) or "none"
        audit.record(by, "lab.clusters", f"Set the clusters of {lab} to {listed}.", lab)
