"""Unpacking an archive on the login node. jobs/remote/unpacker.py does the work."""

import posixpath
import re
from typing import Annotated

from pydantic import BaseModel, Field

from jobs.clusters import remote_operation
from jobs.clusters.operation_steps import StepResult, passed, report
from jobs.clusters.remote_operation import Said, one_step
from jobs.models import Chore
from jobs.remote import unpacker
from jobs.remote.operation import in_units
from jobs.results.protocol import Size
from jobs.transport import Connection

SUFFIX = re.compile(r"(?<=[^/])\.(zip|tgz|tbz2?|txz|tar|(tar\.)?(gz|bz2|xz))$", re.IGNORECASE)


class Order(BaseModel):
    path: str
    # The new folder or, for one compressed file, the new file.
    into: str


class Unpacked(BaseModel):
    files: Size
    size: Size
    is_folder: bool
    left_out: Annotated[list[Said], Field(max_length=5)]
    left_out_count: Size


def is_archive(name: str) -> bool:
    return bool(SUFFIX.search(name))


def default_target(path: str) -> str:
    return SUFFIX.sub("", path) if is_archive(path) else f"{path}-unpacked"


@one_step
def steps(chore: Chore, connection: Connection) -> StepResult:
    order = Order.model_validate(chore.request)
    into = chore.account.expand(order.into)
    request = {"path": chore.account.expand(order.path), "into": into}
    made = remote_operation.run(chore, connection, unpacker, request, Unpacked)
    folder = into if made.is_folder else posixpath.dirname(into)
    report(chore, result={"path": into, "folder": folder, "files": made.files, "size": made.size})
    count = f"{made.files:,} file{'' if made.files == 1 else 's'}"
    detail = f"Unpacked {count} ({in_units(made.size)}) to {into}."
    if not made.left_out:
        return passed(detail)
    more = made.left_out_count - len(made.left_out)
    names = ", ".join(made.left_out) + (f" and {more:,} more" if more > 0 else "")
    left_out = f"Devices, pipes and links that lead outside the folder were left out: {names}."
    return StepResult("warning", detail, left_out)
