"""The cluster operation that lists an account's modules, and the form in which they are stored."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal

from django.utils import timezone
from pydantic import BaseModel, Field, ValidationError

from jobs.clusters.operation_steps import StepResult, failed, passed
from jobs.models import Account, Chore, ModuleList
from jobs.remote import module_lister
from jobs.schedulers.replies import printable
from jobs.transport import Connection

LIST_SECONDS = 180
CONDAS = (
    *("miniforge3", "miniforge", "mambaforge", "mamba", "micromamba"),
    *("miniconda3", "miniconda", "conda", "anaconda3", "anaconda"),
)
Name = Annotated[str, Field(pattern=f"^{module_lister.NAME}$")]


class Module(BaseModel):
    name: Name
    needs: list[Name] = Field([], max_length=10, description="To load first, in this order.")
    description: Annotated[str, Field(max_length=200)] = ""
    default: bool = Field(False, description="The version that its name alone loads.")
    alias: bool = False

    @property
    def package(self) -> str:
        """In lower case. Some sites put a category first, as in lang/Anaconda3/2024.02."""
        return self.name.lower().split("/")[-2:][0]

    @property
    def lines(self) -> list[str]:
        return [f"module load {name}" for name in (*self.needs, self.name)]


class Listing(BaseModel):
    system: Literal["Lmod", "Environment Modules", ""] = ""
    modules: list[Module] = Field([], max_length=module_lister.MAX_MODULES)
    # Whether conda, mamba or micromamba is there with no module loaded.
    conda: bool = False
    # If not, it lacks the descriptions and the rest of a hierarchy.
    complete: bool = True

    @property
    def conda_setup(self) -> str | None:
        """The set-up lines that give conda, mamba or micromamba. None if nothing does."""
        ways = [each for each in self.modules if each.package in CONDAS]
        ways.sort(key=lambda each: (len(each.needs), CONDAS.index(each.package)))
        return "" if self.conda else "\n".join(ways[0].lines) if ways else None


def steps(chore: Chore, connection: Connection) -> Iterator[StepResult]:
    request = {"seconds": LIST_SECONDS}
    reply = connection.remote_call(module_lister, request, seconds=LIST_SECONDS + 30)
    try:
        listing = Listing.model_validate(reply)
    except ValidationError:
        yield failed("The login node's list of modules made no sense.", "Run it again.")
        return
    store(chore.account, listing)
    yield passed(f"Listed {len(listing.modules):,} modules.")


def store(account: Account, listing: Listing) -> None:
    for module in listing.modules:
        module.description = printable(module.description, 200)
    listing.modules.sort(key=_place)
    data = listing.model_dump(exclude_defaults=True) | {"lacks_conda": listing.conda_setup is None}
    stored = {"data": data, "listed_at": timezone.now()}
    ModuleList.objects.update_or_create(account=account, defaults=stored)


def _place(module: Module) -> tuple[object, ...]:
    """By name, with the default first and then the newest."""
    package, _, version = module.name.partition("/")
    newest_first = [-int(number) for number in re.findall("[0-9]+", version)]
    return package.lower(), not module.default, [*newest_first, 1], version, module.needs
