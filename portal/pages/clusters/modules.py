"""The list of a cluster's modules, under the set-up lines of a form."""

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from jobs import access
from jobs.clusters import module_catalogue, operations
from jobs.clusters.module_lines import with_modules
from jobs.errors import Invalid
from jobs.models import Account, Chore
from portal.http.requests import Request
from portal.pages.clusters.connection import account_to_use
from portal.pages.clusters.environment_forms import EnvironmentForm
from portal.pages.clusters.operations import Watched
from portal.pages.ids import read_id

MAX_SHOWN = 50


@never_cache
def search(request: Request, name: str) -> HttpResponse:
    """A POST lists them again. While that goes on, the answer asks again with ?listing=ID."""
    cluster = access.cluster_to_see(request.user, name)
    text = (request.POST or request.GET).get("search", "")[:200]
    context: dict[str, object] = {"cluster": cluster, "search": text}
    try:
        account = account_to_use(request, cluster)
        chore = _listing(request, account)
        if chore and not chore.ended:
            context["watched"] = Watched(chore)
        elif chore:
            context["problem"] = module_catalogue.failure_of(chore)
        if known := module_catalogue.stored(account):
            found = known.search(text)
            context |= {"known": known, "modules": found[:MAX_SHOWN], "count": len(found)}
    except Invalid as refusal:
        context["problem"] = str(refusal)
    return render(request, "clusters/module_list.html", context)


@require_POST
def load(request: Request, name: str) -> HttpResponse:
    """The box of set-up lines, with those modules in it. Nothing is saved."""
    access.cluster_to_see(request.user, name)
    names = request.POST.get("modules", "").split()[:20]
    setup = with_modules(request.POST.get("setup", ""), names)
    form = EnvironmentForm(None, {"setup": setup}, is_new=False, may_publish=False)
    form.fields["setup"].widget.attrs["rows"] = min(max(setup.count("\n") + 2, 3), 12)
    return render(request, "clusters/module_loaded.html", {"form": form, "names": names})


def _listing(request: Request, account: Account) -> Chore | None:
    if "listing" in request.GET:
        listings = request.user.chores.filter(kind=Chore.Kind.MODULES, account=account)
        return operations.revive(access.one(listings.filter(pk=read_id(request.GET["listing"]))))
    if request.method == "POST" or module_catalogue.is_due(account):
        return module_catalogue.ask(account, request.user)
    return None
