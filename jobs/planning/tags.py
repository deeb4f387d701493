"""The tags and the note that people put on a job, to find it by."""

from typing import Annotated

from pydantic import AfterValidator, Field

from jobs.planning.messages import Text

MAX_TAGS = 20
MAX_TAG_LENGTH = 50


def parse_tags(text: str) -> list[str]:
    return [tag.strip() for tag in text.split(",") if tag.strip()]


def _tidy_tags(given: list[str]) -> list[str]:
    """Tags that differ only in case are one, since searches ignore it."""
    tags: dict[str, str] = {}
    for tag in filter(None, (" ".join(each.split()) for each in given)):
        if "," in tag:
            raise ValueError("A tag cannot hold a comma.")
        if len(tag) > MAX_TAG_LENGTH:
            raise ValueError(
                f"A tag has at most {MAX_TAG_LENGTH} characters. Use the note for more."
            )
        tags.setdefault(tag.casefold(), tag)
    return list(tags.values())


def _tidy_note(note: str) -> str:
    return note.replace("\r\n", "\n").strip()


Tags = Annotated[list[Text], Field(max_length=MAX_TAGS), AfterValidator(_tidy_tags)]
Note = Annotated[Text, Field(max_length=2000), AfterValidator(_tidy_note)]
