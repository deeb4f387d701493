"""Creating a lab, which only a site admin does."""

from collections.abc import Collection

from django.db import transaction

from jobs import access, audit
from jobs.clusters import lab_access
from jobs.errors import invalid
from jobs.models import Lab, User


@transaction.atomic
def create(name: str, clusters: Collection[str], by: User, as_its_admin: bool = False) -> Lab:
    access.require_site_admin(by)
    lab, is_new = Lab.objects.get_or_create(name=name)
    if not is_new:
        raise invalid("name", f"There is already a lab named {name}.")
    audit.record(by, "lab.create", f"Created the lab {lab}.", lab)
    lab_access.set_clusters(lab, clusters, by)
    if as_its_admin:
        lab.memberships.create(user=by, is_admin=True)
        audit.record(by, "member.add", f"Added {by} as an admin.", lab)
    return lab
