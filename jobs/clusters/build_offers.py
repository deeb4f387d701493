"""What the job's form offers for a project that lists its packages."""

from contextlib import suppress
from typing import NamedTuple

from django.db.models import QuerySet
from django.utils.text import slugify

from jobs import access
from jobs.clusters import dependency_files, module_catalogue
from jobs.clusters.build_orders import Order
from jobs.errors import Invalid
from jobs.models import Chore, Cluster, Environment, ScriptVersion, User


class Offer(NamedTuple):
    path: str
    # The last build from this file, of an environment that the person can use.
    build: Chore | None = None
    # Whether the file still lists what it did then.
    is_current: bool = False

    @property
    def environment(self) -> Environment | None:
        return self.build.version.environment if self.build and self.build.version else None


def offers(user: User, cluster: Cluster, version: ScriptVersion, entry: str = "") -> list[Offer]:
    paths = dependency_files.files_in(version, user, entry)
    if any(map(dependency_files.is_for_conda, paths)) and lacks_conda(user, cluster):
        paths = [path for path in paths if not dependency_files.is_for_conda(path)]
    return [offer_for(user, cluster, version, path) for path in paths]


def offer_for(user: User, cluster: Cluster, version: ScriptVersion, path: str) -> Offer:
    builds = _builds(user, cluster).filter(request__source__script=version.script_id)
    if not (build := builds.filter(request__source__path=path).last()):
        return Offer(path)
    with suppress(Invalid):
        listed = dependency_files.read(version, user, path).digest
        return Offer(path, build, listed == build.request["source"]["digest"])
    return Offer(path, build)


def last_order(user: User, cluster: Cluster) -> Order | None:
    """The person's own last build that worked. Its folder and its set-up are likely to again."""
    build = _builds(user, cluster).filter(user=user).last()
    return Order.model_validate(build.request) if build else None


def free_name(user: User, cluster: Cluster, version: ScriptVersion) -> str:
    taken = set(access.environments_usable_by(user, cluster).values_list("name", flat=True))
    stem = slugify(version.script.name.removesuffix(".py"))[:50] or "project"
    names = [stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 2))]
    return next(name for name in names if name not in taken)


def _builds(user: User, cluster: Cluster) -> QuerySet[Chore]:
    usable = access.environments_usable_by(user, cluster)
    builds = Chore.objects.filter(kind=Chore.Kind.BUILD, version__environment__in=usable)
    return builds.select_related("version__environment").defer("log")


def lacks_conda(user: User, cluster: Cluster) -> bool:
    """Only a listing of the modules can show that."""
    account = cluster.account_of(user)
    return bool(account and module_catalogue.lacks_conda(account))
