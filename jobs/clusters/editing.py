"""What a site admin does to a cluster. Each act goes in the audit log."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.db import transaction
from django.utils import timezone

from jobs import access, audit, dispatch
from jobs.clusters import accounts
from jobs.errors import invalid
from jobs.models import Account, Cluster, Condition, Lab, User
from jobs.transport import keys

ROUTE = {"host", "port", "jump_host", "jump_port"}
PINS = {"host_keys", "jump_host_keys"}


@transaction.atomic
def add(
    settings: Mapping[str, Any],
    labs: Iterable[Lab],
    by: User,
    login: str,
    jump_login: str = "",
    shared: bool = False,
) -> Account:
    """Return the account that will test the new cluster and detect its scheduler."""
    access.require_site_admin(by)
    cluster, created = Cluster.objects.get_or_create(name=settings["name"], defaults=settings)
    if not created:
        raise invalid("name", f"There is already a cluster called {cluster}.")
    audit.record(by, "cluster.add", f"Added {cluster}, at {cluster.host}:{cluster.port}.")
    _set_labs(cluster, labs, by)
    account = Account(cluster=cluster, user=None if shared else by)
    return accounts.save(account, by, login, jump_login)


@transaction.atomic
def change(
    cluster: Cluster, settings: Mapping[str, Any], labs: Iterable[Lab], shared_login: str, by: User
) -> None:
    access.require_site_admin(by)
    changes = {name: new for name, new in settings.items() if new != getattr(cluster, name)}
    if "scheduler_key" in changes:
        _require_idle(cluster)
    if changes:
        described = (f"{name} to {_shown(name, value)}" for name, value in changes.items())
        audit.record(by, "cluster.edit", f"Changed {cluster}: {', '.join(described)}.")
        _apply(cluster, changes)
    _set_labs(cluster, labs, by)
    _share(cluster, shared_login, by)


@transaction.atomic
def pause(cluster: Cluster, paused: bool, notice: str, by: User) -> None:
    """While it is paused, new jobs wait in the portal. Those on the cluster carry on."""
    access.require_site_admin(by)
    act = "Paused" if paused else "Resumed" if cluster.paused else "Changed the notice of"
    Cluster.objects.filter(pk=cluster.pk).update(paused=paused, notice=notice)
    audit.record(by, "cluster.pause", f"{act} {cluster}. {notice}".strip())


@transaction.atomic
def approve_host_key(cluster: Cluster, key: str, keep_others: bool, by: User) -> None:
    """`key` is the one that the admin was shown, since the host may have offered another since."""
    access.require_site_admin(by)
    cluster = Cluster.objects.select_for_update().get(pk=cluster.pk)
    if not key or key not in (cluster.offered_host_key, cluster.offered_jump_host_key):
        raise invalid("key", "That key is no longer the one on offer. Look at it again.")
    prefix = "jump_" if key == cluster.offered_jump_host_key else ""
    kept = getattr(cluster, f"{prefix}host_keys") if keep_others else []
    _apply(cluster, {f"{prefix}host_keys": [*kept, key], f"offered_{prefix}host_key": ""})
    host = getattr(cluster, f"{prefix}host")
    audit.record(by, "cluster.host_key", f"Approved {keys.fingerprint(key)} for {host}.")


@transaction.atomic
def delete(cluster: Cluster, by: User) -> None:
    access.require_site_admin(by)
    if cluster.jobs.exists():
        raise invalid(
            "", f"{cluster} is kept for its jobs' records. Take it from its labs instead."
        )
    _hang_up(cluster.accounts.all())
    audit.record(by, "cluster.delete", f"Deleted {cluster}.")
    cluster.delete()


def _apply(cluster: Cluster, changes: dict[str, Any]) -> None:
    moved = bool(ROUTE & changes.keys())
    distrusted = any(set(getattr(cluster, pin)) - set(changes[pin]) for pin in PINS & set(changes))
    if moved:
        changes |= {"offered_host_key": "", "offered_jump_host_key": ""}
    if "scheduler_key" in changes:
        changes |= {"inventory_data": {}, "inventory_at": None}
    Cluster.objects.filter(pk=cluster.pk).update(**changes, inventory_due=timezone.now())
    vars(cluster).update(changes)
    if moved or distrusted:
        _hang_up(cluster.accounts.all())
    if moved or PINS & changes.keys():
        _let_back_in(cluster)


def _let_back_in(cluster: Cluster) -> None:
    stopped = cluster.accounts.filter(
        condition__in=[Condition.UNKNOWN_HOST_KEY, Condition.UNREACHABLE]
    )
    # An account that never got in has no key installed yet, and would only be refused.
    stopped.filter(connected_at=None, jobs=None).update(condition=Condition.NEW, problem="")
    Account.objects.filter(pk__in=stopped).try_again()


def _set_labs(cluster: Cluster, labs: Iterable[Lab], by: User) -> None:
    before, after = set(cluster.labs.all()), set(labs)
    cluster.labs.set(after)
    for lab in before ^ after:
        text = f"Gave {cluster} to {lab}." if lab in after else f"Took {cluster} from {lab}."
        audit.record(by, "cluster.labs", text, lab=lab)


def _share(cluster: Cluster, login: str, by: User) -> None:
    if cluster.is_local:
        return
    shared = cluster.accounts.filter(user=None).first()
    was_shared = bool(shared and not shared.retired)
    if login and not (shared and shared.login == login):
        accounts.save(shared or Account(cluster=cluster), by, login)
    if was_shared != bool(login):
        cluster.accounts.filter(user=None).update(retired=not login)
        now = f"the shared account {login}" if login else "each member's own account"
        audit.record(by, "cluster.share", f"Jobs on {cluster} now run as {now}.")


def _require_idle(cluster: Cluster) -> None:
    if cluster.jobs.active().exists():
        raise invalid("scheduler_key", "Jobs are active here. Cancel them, or let them end.")


def _hang_up(connected: Iterable[Account]) -> None:
    for account in connected:
        dispatch.send("hang_up", account.pk, account=account)


def _shown(name: str, value: Any) -> str:
    if name in PINS:
        value = " ".join(map(keys.fingerprint, value))
    return f"“{value}”"
