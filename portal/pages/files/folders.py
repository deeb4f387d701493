"""What the Files page and the picker both show of a folder."""

import posixpath
from pathlib import PurePosixPath
from typing import Any

from django.core.cache.backends.locmem import LocMemCache
from django.core.paginator import Paginator
from django.urls import reverse

from jobs.errors import Forbidden, Invalid, NotFound
from jobs.files.disk import Disk
from jobs.files.protocol import Place, label
from jobs.models import Cluster
from jobs.remote.disk_paths import in_places
from jobs.results.contents import Unavailable
from portal.http.requests import Request
from portal.pages.ids import read_id

ENTRIES_A_PAGE = 100
MAX_CRUMBS = 100
REFUSALS = (Forbidden, Invalid, NotFound, Unavailable)

_places = LocMemCache("places", {"TIMEOUT": 120, "OPTIONS": {"MAX_ENTRIES": 2000}})


def files_url(cluster: Cluster, path: str) -> str:
    return reverse("files", query={"cluster": cluster.name, "path": path})


def places_of(disk: Disk) -> list[Place]:
    if not (found := known_places(disk)):
        _places.set(_key(disk), found := disk.places())
    return found


def known_places(disk: Disk) -> list[Place]:
    """Without asking the cluster."""
    found: list[Place] = _places.get(_key(disk), [])
    return found


def expanded(disk: Disk, typed: str) -> str:
    places = places_of(disk) if typed.startswith("$") else []
    return in_places(typed, {place.name: place.path for place in reversed(places)})


def crumbs_of(path: str) -> list[tuple[str, str]]:
    """The name and path of each step from the root."""
    steps = [*reversed(PurePosixPath(path).parents), PurePosixPath(path)][-MAX_CRUMBS:]
    return [(label(step.name) or "/", str(step)) for step in steps]


def page_of_entries(request: Request, disk: Disk, folder: str) -> dict[str, Any]:
    """The page that the address asks for, or the last one if the folder has shrunk since."""
    search = request.GET.get("search", "").strip()[:255]
    number = min(read_id(request.GET.get("page")), 10**7) or 1
    listing = disk.listing(folder, (number - 1) * ENTRIES_A_PAGE, ENTRIES_A_PAGE, search)
    page = Paginator(range(listing.count), ENTRIES_A_PAGE).get_page(number)
    if page.number != number:
        listing = disk.listing(folder, (page.number - 1) * ENTRIES_A_PAGE, ENTRIES_A_PAGE, search)
    # A home folder would otherwise begin with a screenful of .cache and .config.
    items = sorted(listing.items, key=lambda entry: entry.label.startswith("."))
    entries = [(entry, posixpath.join(folder, entry.name)) for entry in items]
    return {"folder": folder, "entries": entries, "page": page, "search": search}


def _key(disk: Disk) -> str:
    return f"{disk.account.pk}:{disk.account.login}"
