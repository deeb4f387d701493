"""The shapes that the untrusted replies of jobs/remote/disk.py may have."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from jobs.remote.disk_paths import STANDING_IN
from jobs.results.protocol import Moment, Size

MAX_ITEMS = 1000
MAX_PATH = 4096

PathText = Annotated[str, Field(max_length=2 * MAX_PATH)]
Version = Annotated[str, Field(pattern="^[0-9a-f-]{0,100}$")]


def label(name: str) -> str:
    """A name or a path as it is shown: on one line, with a mark for what is not text."""
    text = STANDING_IN.sub("\ufffd", name)
    return "".join(letter if letter.isprintable() else "\ufffd" for letter in text)


class Place(BaseModel):
    name: str = Field(max_length=200)
    path: PathText


class Entry(BaseModel):
    name: str = Field(min_length=1, max_length=1000)
    kind: Literal["file", "folder", "partial", "link", "other"] = Field(
        description="A link has its target's kind, or `link` if it leads nowhere. "
        "`partial` is an unfinished upload."
    )
    size: Size | None
    modified: Moment
    link: PathText = Field("", description="Where it leads, if it is a link.")
    upload_of: PathText = Field("", description="The name that a partial file will get.")
    version: Version = ""
    executable: bool = False

    @property
    def label(self) -> str:
        return label(self.upload_of or self.name)


class Listing(BaseModel):
    path: str
    items: list[Entry]
    count: int


class Status(BaseModel):
    path: PathText
    kind: Literal["file", "folder", "partial", "link", "other", "missing", "denied"]
    size: Size | None = None
    modified: Moment | None = None
    link: PathText = ""
    version: Version = ""
    executable: bool = False
    readable: bool = False
    writable: bool = Field(False, description="If it is missing, whether it could be made.")
    nearest: PathText = Field("", description="If it is missing or denied, what exists above it.")


class Space(BaseModel):
    total: int
    free: int
    note: str = "This is the whole file system's. Your own quota there may be smaller."


class DiskReply(BaseModel):
    kind: Literal[
        "done",
        "archive",
        "missing",
        "gone",
        "exists",
        "changed",
        "busy",
        "full",
        "denied",
        "refused",
        "unavailable",
    ]
    message: str = Field("", max_length=3 * MAX_PATH)
    path: PathText = ""
    places: list[Place] = Field([], max_length=100)
    items: list[Entry] = Field([], max_length=MAX_ITEMS)
    statuses: list[Status] = Field([], max_length=MAX_ITEMS)
    count: Size = 0
    total: int = Field(0, ge=0, lt=2**100)
    free: int = Field(0, ge=0, lt=2**100)
    size: Size = 0
    start: Size = 0
    version: Version = ""
    offset: Size = 0
    inode: int = Field(0, ge=0, lt=2**128)
    # This many bytes follow the reply.
    length: Size = 0
