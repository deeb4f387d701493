"""What is asked of jobs/remote/files.py, and the shapes that its untrusted reply may have."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from jobs.logs.timeline import YEAR_3000
from jobs.schedulers.replies import printable

MOST_ITEMS = 1000

Size = Annotated[int, Field(ge=0, lt=10**18)]


class Ask(BaseModel):
    action: Literal["get", "archive", "delete"]
    folder: str
    path: str
    # What this person may not see: patterns, and then whole paths, of which there can be thousands.
    hidden: list[str] = []
    hidden_paths: list[str] = []
    # A file with one of these names and sizes is hidden wherever it is.
    hidden_copies: list[tuple[str, int]] = []
    # For a folder, a page of its listing. For a file, a slice of its bytes.
    offset: int = 0
    limit: int = MOST_ITEMS
    start: int | None = None
    end: int | None = None
    # An archive's top folder.
    name: str = ""


def _moment(seconds: object) -> object:
    if isinstance(seconds, float):
        return datetime.fromtimestamp(seconds if 0 < seconds < YEAR_3000 else 0, UTC)
    return seconds


Moment = Annotated[datetime, BeforeValidator(_moment)]


class Item(BaseModel):
    name: str = Field(min_length=1, max_length=1000)
    kind: Literal["file", "folder", "link", "other"]
    size: Size | None
    modified: Moment


class FilesReply(BaseModel):
    kind: Literal["folder", "file", "archive", "deleted", "missing", "refused", "unavailable"]
    message: Annotated[str, AfterValidator(printable)] = ""
    items: list[Item] = Field([], max_length=MOST_ITEMS)
    count: Size = 0
    size: Size = 0
    start: Size = 0
    # This many bytes follow the reply.
    length: Size = 0

    def answers(self, ask: Ask) -> bool:
        """A page reads all of a short range into memory, so it must get no more than that."""
        if self.kind == "file":
            return self.length <= len(range(self.size)[ask.start : ask.end])
        return not self.length or self.kind == ask.action == "archive"
