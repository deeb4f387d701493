"""A build from the requirements.txt or environment.yml of the script on the job's form."""

from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from jobs import access
from jobs.clusters import build_offers, dependency_files
from jobs.clusters.build_orders import Order, Source
from jobs.clusters.conda_files import PYTHON_ALONE
from jobs.clusters.dependency_files import Dependencies
from jobs.errors import Invalid
from jobs.models import Cluster, ScriptVersion
from portal.http.requests import Request
from portal.pages.clusters import builds, kept_forms
from portal.pages.ids import read_id
from portal.pages.new_job.choices import Choices


@require_POST
def leave_job_form(request: Request) -> HttpResponse:
    """The whole of the job's form is posted, with the file's path as `build_from`."""
    choices, token = Choices(request.user, request.POST.dict()), kept_forms.keep(request)
    version, path = choices.version, request.POST.get("build_from", "")
    if not (choices.cluster and version and path in version.files):
        # The form was changed after it had made the offer.
        return redirect(reverse("job_new", query={"kept": token}))
    query = {"script": version.script_id, "version": version.number, "file": path, "kept": token}
    return redirect(reverse("project_build", args=[choices.cluster.name], query=query))


def new(request: Request, name: str) -> HttpResponse:
    """With ?way=conda, a list for pip is installed into a Python that conda brings."""
    user, path = request.user, request.GET.get("file", "")
    cluster = access.cluster_to_see(user, name)
    if not path:
        return redirect("environment_build", name)
    script, number = (read_id(request.GET.get(key)) for key in ("script", "version"))
    version = access.version_to_see(user, script, number or None)
    try:
        found = dependency_files.read(version, user, path)
    except Invalid as refusal:
        notes = (str(refusal), "Correct the file, or paste its packages here.")
        found = Dependencies("", dependency_files.is_for_conda(path), notes)
    prefill = builds.Prefill(
        {"packages": found.text, "name": build_offers.free_name(user, cluster, version)},
        found.for_conda,
        source=Source(script=script, version=version.number, path=path, digest=found.digest),
        job_form=request.GET.get("kept", "")[:40],
        notes=found.notes,
    )
    _add_earlier_choices(request, cluster, version, path, prefill)
    return builds.order(request, cluster, prefill)


def _add_earlier_choices(
    request: Request, cluster: Cluster, version: ScriptVersion, path: str, prefill: builds.Prefill
) -> None:
    """A second build from the same file is the next version of the person's own first."""
    user = request.user
    offer = build_offers.offer_for(user, cluster, version, path)
    if offer.build and offer.environment and offer.environment.owner_id == user.pk:
        prefill.environment = offer.environment
        last: Order | None = Order.model_validate(offer.build.request)
    else:
        last = build_offers.last_order(user, cluster)
    conda = last.conda if last and prefill.environment else None
    if not prefill.for_conda and (conda or request.GET.get("way") == "conda"):
        lines = prefill.initial["packages"].splitlines()
        prefill.initial["packages"] = (conda or PYTHON_ALONE).model_copy(update={"pip": lines}).text
        prefill.for_conda = True
    prefill.initial["folder"] = last.folder if last else builds.USUAL_FOLDER
    is_alike = last and bool(last.conda) == prefill.for_conda
    if last and is_alike and (prefill.environment or not last.inherit):
        prefill.initial |= last.base.model_dump(exclude={"name"}) | {"inherit": last.inherit}
    elif prefill.for_conda:
        builds.add_conda(request, cluster, prefill)
