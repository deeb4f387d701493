"""The dashboard's prompt for a newcomer: the next thing to set up before a first job."""

from typing import NamedTuple

from django.db.models import Q
from django.urls import reverse

from jobs.models import Account, Cluster, Condition, User


class Step(NamedTuple):
    icon: str
    title: str
    text: str
    button: str = ""
    url: str = ""


def next_step(user: User) -> Step | None:
    """None once they can submit."""
    clusters = Cluster.objects.filter(labs__members=user).exclude(scheduler_key="")
    if not (first := clusters.first()):
        return _for_an_admin(user) if user.is_site_admin else _for_a_member(user)
    accounts = Account.objects.filter(Q(user=user) | Q(user=None), retired=False)
    # An account that has not been tried may well work: its key can be installed by hand.
    hopeful = Q(condition__in=[Condition.FINE, Condition.NEW]) | Q(connected_at__isnull=False)
    if not accounts.filter(hopeful, cluster__in=clusters).exists():
        text = f"Jobs run under your own login. Tell Muster what that is on {first}, and let it in."
        url = reverse("cluster_connection", args=[first.name])
        return Step("key", "Connect your cluster account", text, "Connect", url)
    return None


def _for_an_admin(user: User) -> Step:
    if not Cluster.objects.exclude(scheduler_key="").exists():
        text = "Type its login host. Muster finds its scheduler, queues and GPUs, and tests it."
        return Step("node", "Add a cluster", text, "Add a cluster", reverse("cluster_new"))
    if lab := user.labs.first():
        text = f"Choose which clusters {lab} may use."
        return Step("node", "Give your lab a cluster", text, "Open the lab", lab.get_absolute_url())
    text = "Every job belongs to a lab, which shares out the GPUs. Make one, or join one."
    return Step("lab", "Set up a lab", text, "Go to labs", reverse("labs"))


def _for_a_member(user: User) -> Step:
    if lab := user.labs.first():
        return Step("node", f"{lab} has no cluster yet", "Ask a site admin to give it one.")
    text = "Every job belongs to a lab. Ask one of your lab’s admins for an invitation link."
    return Step("lab", "Join a lab", text)
