"""The site file: clusters, people and labs. Applying it deletes nothing, and is safe to repeat."""

import tomllib
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from django.db import transaction
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from jobs import quotas
from jobs.clusters import typed
from jobs.errors import Invalid, Problem
from jobs.models import Account, Cluster, Lab, Membership, User
from jobs.planning.messages import Pattern, Text, message_of
from jobs.schedulers import SCHEDULERS
from jobs.transport import keys
from jobs.uploads.text import decode, unix_lines

Slug = Annotated[str, Pattern(r"\w[\w-]{0,59}", "Use only letters, digits, - and _ in a name.")]
Username = Annotated[str, Pattern(r"[\w.@+-]{1,150}", "Use only letters, digits and . @ + - _")]
Host = Annotated[str, AfterValidator(typed.read_host)]
Login = Annotated[str, AfterValidator(typed.read_login)]
Folder = Annotated[
    str, Field(max_length=500), AfterValidator(lambda path: path and typed.read_folder(path))
]
HostKeys = Annotated[
    list[str], AfterValidator(lambda lines: typed.read_host_keys("\n".join(lines)))
]
Port = Annotated[int, Field(ge=1, le=65535)]
Seconds = Annotated[float, Field(gt=0, le=86400)]
Line = Annotated[Text, Pattern(r".{0,1000}", "Write it on one line.")]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid")


class EnvironmentTable(Table):
    shell: Literal["bash", "csh"] = "bash"
    setup: Annotated[Text, AfterValidator(typed.tidy_setup)] = ""
    python: Annotated[Line, Field(min_length=1)] = "python3"
    image: Line = ""
    legacy_keras: bool = False


class ClusterTable(Table):
    """Other keys are the scheduler's own options. What is left out stays as it is."""

    model_config = ConfigDict(extra="allow")

    scheduler: str
    host: Host
    port: Port | None = None
    host_keys: HostKeys | None = None
    jump_host: Host | None = None
    jump_port: Port | None = None
    jump_host_keys: HostKeys | None = None
    allow_prompts: bool | None = None
    run_root: Folder | None = None
    bin_dir: Folder | None = None
    poll_seconds: Seconds | None = None
    file_wait_seconds: Seconds | None = None
    startup_seconds: Seconds | None = None
    interface: Annotated[str, Pattern(r"[\w.:-]{0,60}", "Name an interface.")] | None = None
    host_suffix: Annotated[str, Pattern(r"[\w.-]{0,200}", "Write the end of a name.")] | None = None
    shared_login: Login | None = None
    environments: dict[Annotated[Line, Field(max_length=60)], EnvironmentTable] = {}


class UserTable(Table):
    email: Annotated[str, Pattern(r"([^@\s]{1,64}@[^@\s]{1,180})?", "Write an address.")] | None = (
        None
    )
    site_admin: bool | None = None
    accounts: dict[str, Login] = {}


class LabTable(quotas.LabLimits):
    clusters: list[str] = []
    admins: list[str] = []
    members: list[str] = []


class Site(Table):
    clusters: dict[Slug, ClusterTable] = {}
    users: dict[Username, UserTable] = {}
    labs: dict[Slug, LabTable] = {}


def read_site(content: bytes) -> Site:
    """Raise Invalid, with the key at fault as each problem's field."""
    try:
        return Site.model_validate(_tables(unix_lines(decode(content))))
    except ValidationError as error:
        raise Invalid(*_problems(error)) from None


@transaction.atomic
def apply(site: Site) -> None:
    if problems := [*_option_problems(site), *_unknown_names(site)]:
        raise Invalid(*problems)
    for name, cluster in site.clusters.items():
        _apply_cluster(name, cluster)
    for name, user in site.users.items():
        _apply_user(name, user)
    for name, lab in site.labs.items():
        _apply_lab(name, lab)


def _tables(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # Only now, since a curly quote inside a string may be meant.
        if (tidied := typed.tidy_quotes(text)) != text:
            return _tables(tidied)
        raise Invalid(Problem("", f"This is not valid TOML: {error}")) from None


def _problems(error: ValidationError, *table: str) -> Iterator[Problem]:
    for each in error.errors():
        path = (str(part) for part in (*table, *each["loc"]) if part != "[key]")
        yield Problem(".".join(path), message_of(each))


def _option_problems(site: Site) -> Iterator[Problem]:
    for name, table in site.clusters.items():
        if table.scheduler not in SCHEDULERS:
            yield Problem(f"clusters.{name}.scheduler", f"Choose one of: {', '.join(SCHEDULERS)}.")
            continue
        try:
            SCHEDULERS[table.scheduler](table.model_extra)
        except ValidationError as error:
            yield from _problems(error, "clusters", name)


def _unknown_names(site: Site) -> Iterator[Problem]:
    known = {
        "cluster": {*site.clusters, *Cluster.objects.values_list("name", flat=True)},
        "user": {*site.users, *User.objects.values_list("username", flat=True)},
    }
    uses = [
        (f"users.{name}.accounts", "cluster", list(t.accounts)) for name, t in site.users.items()
    ]
    for name, lab in site.labs.items():
        uses.append((f"labs.{name}.clusters", "cluster", lab.clusters))
        uses += [
            (f"labs.{name}.{role}", "user", getattr(lab, role)) for role in ("admins", "members")
        ]
    for key, kind, names in uses:
        for name in names:
            if name not in known[kind]:
                yield Problem(key, f"There is no {kind} called “{name}”.")


def _apply_cluster(name: str, table: ClusterTable) -> None:
    options = table.model_extra or {}
    own_rows = {"scheduler", "shared_login", "environments", *options}
    cluster, _ = Cluster.objects.update_or_create(
        name=name, defaults=table.model_dump(exclude_none=True, exclude=own_rows)
    )
    kept = cluster.scheduler_options if cluster.scheduler_key == table.scheduler else {}
    cluster.scheduler_key, cluster.scheduler_options = table.scheduler, kept | options
    cluster.save(update_fields=["scheduler_key", "scheduler_options"])
    for environment_name, recipe in table.environments.items():
        environment, _ = cluster.environments.update_or_create(
            name=environment_name, owner=None, defaults={"archived": False}
        )
        environment.revise(**recipe.model_dump())
    if table.shared_login:
        _apply_account(cluster, None, table.shared_login)
    cluster.accounts.exclude(problem="").try_again()


def _apply_user(name: str, table: UserTable) -> None:
    stated = {"email": table.email, "is_superuser": table.site_admin}
    user, created = User.objects.update_or_create(
        username=name, defaults={key: value for key, value in stated.items() if value is not None}
    )
    if created:
        user.set_unusable_password()
        user.save(update_fields=["password"])
    for cluster, login in table.accounts.items():
        _apply_account(Cluster.objects.get(name=cluster), user, login)


def _apply_account(cluster: Cluster, user: User | None, login: str) -> None:
    account, _ = cluster.accounts.update_or_create(
        user=user, defaults={"login": login, "retired": False}
    )
    keys.ensure(account)
    Account.objects.filter(pk=account.pk).try_again()


def _apply_lab(name: str, table: LabTable) -> None:
    lab, _ = Lab.objects.get_or_create(name=name)
    lab.clusters.add(*Cluster.objects.filter(name__in=table.clusters))
    for user in User.objects.filter(username__in=[*table.admins, *table.members]):
        is_admin = user.username in table.admins
        Membership.objects.update_or_create(lab=lab, user=user, defaults={"is_admin": is_admin})
    quotas.set_limits(lab, table)
