"""What is installed: a cluster's modules, and the packages that a job ran with."""

from datetime import datetime

from django.http import HttpResponseBase
from ninja import Field, Query, Router, Schema

from jobs import access
from jobs.clusters import module_catalogue
from jobs.clusters.module_listing import Module
from jobs.errors import NotFound, invalid
from jobs.lifecycle import package_lists
from jobs.results.contents import text_contents
from portal.api.errors import REFUSALS, Errors
from portal.api.results import DOWNLOAD, AttemptNumber
from portal.http import downloads
from portal.http.requests import Request

PATIENCE_SECONDS = 50

router = Router(tags=["clusters"])


class ModuleOut(Module):
    load: list[str] = Field(description="The set-up lines that load it.")


class ModulesOut(Schema):
    items: list[ModuleOut]
    count: int
    system: str = Field(description="Lmod, Environment Modules, or empty if the site has neither.")
    complete: bool = Field(description="If not, it has only what loads with no prerequisite.")
    listed_at: datetime


class ModulesQuery(Schema):
    search: str = Field("", max_length=200, description="Words of a name or a description.")
    refresh: bool = Field(False, description="Ask the cluster again.")
    limit: int | None = Field(None, ge=1, description="All of them, unless this is given.")
    offset: int = Field(0, ge=0)


class PackagesOut(Schema):
    python: str
    packages: dict[str, str]
    conda: dict[str, str] = Field(description="Conda's packages that are not among the others.")


@router.get("/clusters/{name}/modules", response={200: ModulesOut, REFUSALS | {503}: Errors})
def list_modules(request: Request, name: str, filters: Query[ModulesQuery]) -> ModulesOut:
    """The modules that the caller's account can load. A first request waits up to 50 s for them."""
    cluster = access.cluster_to_see(request.user, name)
    if not (account := cluster.account_of(request.user)):
        raise invalid("", f"Connect your account on {cluster} first.")
    known = module_catalogue.catalogue(account, request.user, PATIENCE_SECONDS, filters.refresh)
    found = known.search(filters.search)
    page = found[filters.offset :][: filters.limit]
    return ModulesOut(
        items=[ModuleOut(**dict(module), load=module.lines) for module in page],
        count=len(found),
        system=known.listing.system,
        complete=known.listing.complete,
        listed_at=known.listed_at,
    )


@router.get(
    "/jobs/{int:job_id}/packages", response={200: PackagesOut, REFUSALS: Errors}, tags=["jobs"]
)
def get_packages(request: Request, job_id: int, attempt: AttemptNumber = None) -> PackagesOut:
    """The packages that the job's Python had when its tasks started."""
    found = _packages(request, job_id, attempt)
    return PackagesOut(python=found.python, packages=found.pip, conda=found.conda)


@router.get(
    "/jobs/{int:job_id}/requirements.txt", url_name="job_requirements", tags=["jobs"], **DOWNLOAD
)
def requirements(request: Request, job_id: int, attempt: AttemptNumber = None) -> HttpResponseBase:
    """The same packages, pinned, for pip."""
    text = text_contents(_packages(request, job_id, attempt).requirements)
    return downloads.download(text, f"job-{job_id}-requirements.txt", downloads.TEXT)


def _packages(request: Request, job_id: int, number: int | None) -> package_lists.Packages:
    attempt = access.attempt_of(access.job_to_see(request.user, job_id), number)
    if found := package_lists.packages_of(attempt):
        return found
    raise NotFound(package_lists.why_none(attempt))
