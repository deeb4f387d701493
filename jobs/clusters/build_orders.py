"""What a build was asked for. It is kept as the request of its cluster operation."""

from typing import Any

from pydantic import BaseModel

from jobs.clusters.conda_files import CondaFile
from jobs.planning.plan import Runtime


class Source(BaseModel):
    """The project's file that the list came from."""

    script: int
    version: int
    path: str
    # Of what the file listed, by which to tell that a later version lists the same.
    digest: str


class Order(BaseModel):
    """What to build. `base` gives the Python that makes the virtualenv, or gives conda."""

    name: str
    published: bool
    # The environment that gets a new version, if it is not a new one.
    environment: int | None
    folder: str
    # For pip.
    packages: list[str]
    base: Runtime
    # The base's own packages stay importable, behind the new ones.
    inherit: bool = False
    conda: CondaFile | None = None
    source: Source | None = None
    # The token of the job's form that is waiting for it.
    job_form: str = ""


def list_in(request: dict[str, Any]) -> str:
    """What an order installs, as its form shows it."""
    conda = request.get("conda")
    return CondaFile(**conda).text if conda else "\n".join(request.get("packages", []))
