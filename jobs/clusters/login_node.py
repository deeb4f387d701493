"""Asking for a fetch, an unpacking or a clone. Each runs in the member's own account."""

import posixpath
from collections.abc import Sequence

from django.db.models import QuerySet
from pydantic import BaseModel

from jobs import access
from jobs.clusters import git_clone, operations, secret_urls, unpacking, url_fetch, url_parsing
from jobs.clusters.operation_steps import StepResult
from jobs.clusters.url_parsing import Url
from jobs.errors import Forbidden, NotFound, invalid
from jobs.files.disk import Disk
from jobs.files.protocol import label
from jobs.models import Account, Chore, Cluster, Script, ScriptVersion, User
from jobs.scripts import library

KINDS = (Chore.Kind.FETCH, Chore.Kind.UNPACK, Chore.Kind.CLONE)
MAX_PATH_LENGTH, MAX_NAME_BYTES = 1000, 255


def fetch(
    by: User,
    cluster: Cluster,
    urls: Sequence[str],
    folder: str,
    name: str = "",
    overwrite: bool = False,
    job: int | None = None,
) -> Chore:
    account = own_account(by, cluster)
    named = _by_name(urls, name.strip())
    order = url_fetch.Order(
        urls={name: url.shown for name, url in named.items()},
        has_secrets=any(url.has_secrets for url in named.values()),
        folder=_path("folder", folder),
        overwrite=overwrite,
        job=job,
    )
    return _start(Chore.Kind.FETCH, account, by, order, [named[name] for name in sorted(named)])


def unpack(by: User, cluster: Cluster, path: str, into: str = "") -> Chore:
    """A bare name in `into` is one beside the archive."""
    account, path, into = own_account(by, cluster), _path("path", path), into.strip()
    if into and not into.startswith(("/", "~")):
        into = posixpath.join(posixpath.dirname(path), into)
    into = _path("into", into or unpacking.default_target(path))
    if posixpath.basename(into) in ("", ".", "..", "~"):
        raise invalid("into", "Name a folder that does not exist yet.")
    return _start(Chore.Kind.UNPACK, account, by, unpacking.Order(path=path, into=into))


def clone(
    by: User,
    cluster: Cluster,
    url: str,
    ref: str = "",
    folder: str = "",
    entry: str = "",
    script: Script | None = None,
) -> Chore:
    account = own_account(by, cluster)
    if script:
        library.require_owner(script, by)
    repository = url_parsing.repository_url(url)
    order = git_clone.Order(
        url=repository.shown,
        has_secrets=repository.has_secrets,
        ref=url_parsing.git_ref(ref),
        folder=_inner_folder(folder),
        entry=entry,
        script=script.pk if script else None,
    )
    return _start(Chore.Kind.CLONE, account, by, order, [repository])


def clone_again(version: ScriptVersion, by: User) -> Chore:
    """Whatever its ref points to now."""
    library.require_owner(version.script, by)
    git = version.git
    if "cluster" not in git:
        raise invalid("", "This version was not cloned by Muster, so it has no ref to fetch.")
    if not (cluster := access.clusters_visible_to(by).filter(name=git["cluster"]).first()):
        raise invalid("", f"You no longer use {git['cluster']}. Clone it on another cluster.")
    return clone(by, cluster, git["url"], git["ref"], git["folder"], script=version.script)


def own_account(user: User, cluster: Cluster) -> Account:
    return Disk.of(user, cluster).account


def may_use(user: User, cluster: Cluster) -> bool:
    try:
        return bool(own_account(user, cluster))
    except (Forbidden, NotFound):
        return False


def own_clusters(user: User) -> list[Cluster]:
    return [each for each in access.clusters_visible_to(user) if may_use(user, each)]


def operations_of(user: User) -> QuerySet[Chore]:
    chores = user.chores.filter(account__cluster__in=access.clusters_visible_to(user))
    return chores.filter(kind__in=KINDS).select_related("account__cluster").order_by("-pk")


def operation_to_watch(user: User, chore_id: int) -> Chore:
    return access.one(operations_of(user).filter(pk=chore_id))


def title_of(chore: Chore) -> str:
    if chore.kind == Chore.Kind.UNPACK:
        return f"Unpacking {label(posixpath.basename(chore.request['path']))}"
    if chore.kind == Chore.Kind.CLONE:
        return f"Cloning {git_clone.Order.model_validate(chore.request).name}"
    first, *others = chore.request["urls"]
    return f"Fetching {len(others) + 1} files" if others else f"Fetching {first}"


def state_of(chore: Chore) -> str:
    """One of waiting, running, succeeded, failed and stopped."""
    if not chore.ended:
        return "running" if chore.started else "waiting"
    state = outcome_of(chore).state
    return {"warning": "succeeded", "skipped": "stopped"}.get(state, state)


def outcome_of(chore: Chore) -> StepResult:
    """Of its work, or of the login if it got no further."""
    login, work = (step.finding for step in operations.steps_of(chore))
    return work if login.state == "succeeded" else login


def _start(
    kind: Chore.Kind, account: Account, by: User, order: BaseModel, urls: Sequence[Url] = ()
) -> Chore:
    chore = operations.start(kind, account, by, **order.model_dump())
    if any(url.has_secrets for url in urls):
        secret_urls.offer(chore, [url.whole for url in urls])
    return chore


def _by_name(typed: Sequence[str], name: str) -> dict[str, Url]:
    lines = [line for line in dict.fromkeys(typed) if line.strip()] or [""]
    if len(lines) > url_fetch.MAX_URLS:
        raise invalid("url", f"One fetch can have {url_fetch.MAX_URLS} URLs.")
    if name and len(lines) > 1:
        raise invalid("name", "Several URLs keep their own names. Leave this empty.")
    named = {name or url.file_name: url for url in map(url_parsing.download_url, lines)}
    if len(named) < len(lines):
        raise invalid("url", "Two of these URLs end in the same name. Fetch them one at a time.")
    if all(map(_is_file_name, named)):
        return named
    if name:
        raise invalid("name", f"A file's name has no / in it, and at most {MAX_NAME_BYTES} bytes.")
    if len(lines) > 1:
        raise invalid("url", "One of these URLs does not end in a file's name. Fetch it alone.")
    raise invalid("name", "The URL does not end in a file's name. Give the file one.")


def _is_file_name(name: str) -> bool:
    is_plain = name.isprintable() and "/" not in name and name not in ("", ".", "..")
    return is_plain and len(name.encode()) <= MAX_NAME_BYTES


def _path(field: str, typed: str) -> str:
    path = typed.strip()
    if not path:
        raise invalid(field, "Type a path on the cluster.")
    if len(path) > MAX_PATH_LENGTH or any(
        each < " " or "\ud800" <= each <= "\udfff" for each in path
    ):
        raise invalid(field, "That path is too long, or holds a control character.")
    if path.startswith("$") or (path.startswith("~") and path.partition("/")[0] != "~"):
        raise invalid(field, "Write the path in full, or start it with ~/.")
    return path.rstrip("/") or "/"


def _inner_folder(typed: str) -> str:
    parts = [part for part in typed.strip().split("/") if part not in ("", ".")]
    if {"..", ".git"} & set(parts) or len(typed) > MAX_PATH_LENGTH or not typed.isprintable():
        raise invalid("folder", "Name a folder inside the repository, such as examples/mnist.")
    return "/".join(parts)
