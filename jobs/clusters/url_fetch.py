"""Fetching URLs on the login node. jobs/remote/url_fetcher.py does the work."""

import posixpath
from typing import Annotated

from pydantic import BaseModel, Field

from jobs.clusters import remote_operation
from jobs.clusters.operation_steps import StepResult, passed, report
from jobs.clusters.remote_operation import Said, one_step, urls_of
from jobs.models import Chore
from jobs.remote import url_fetcher
from jobs.remote.operation import in_units
from jobs.results.protocol import Size
from jobs.transport import Connection

MAX_URLS = 50


class Order(BaseModel):
    # Each file's URL, without its secrets, by the file's name.
    urls: dict[str, str]
    has_secrets: bool
    folder: str
    overwrite: bool
    # The one that failed for want of these files.
    job: int | None = None


class Fetched(BaseModel):
    size: Size
    warnings: Annotated[list[Said], Field(max_length=MAX_URLS)]


@one_step
def steps(chore: Chore, connection: Connection) -> StepResult:
    order = Order.model_validate(chore.request)
    folder = chore.account.expand(order.folder)
    # PostgreSQL reorders a JSON object's keys.
    names = sorted(order.urls)
    urls = urls_of(chore, [order.urls[name] for name in names])
    files = [
        {"url": url.whole, "shown": url.shown, "path": posixpath.join(folder, name)}
        for name, url in zip(names, urls, strict=True)
    ]
    request = {"files": files, "overwrite": order.overwrite}
    secrets = [secret for url in urls for secret in url.secrets]
    fetched = remote_operation.run(chore, connection, url_fetcher, request, Fetched, secrets)
    path = files[0]["path"] if len(files) == 1 else folder
    report(chore, result={"path": path, "folder": folder, "size": fetched.size})
    what = path if len(files) == 1 else f"{len(files)} files in {folder}"
    detail = f"Saved {what} ({in_units(fetched.size)})."
    return (
        StepResult("warning", detail, " ".join(fetched.warnings))
        if fetched.warnings
        else passed(detail)
    )
