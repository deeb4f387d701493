"""Where in Git a version's files came from, as `ScriptVersion.git` holds it."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field

from jobs.planning.messages import Text
from jobs.scripts.git_urls import without_credentials

Commit = Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})?$")]
Words = Annotated[Text, Field(max_length=1000)]


class GitRecord(BaseModel):
    commit: Commit = Field("", description="Empty in a repository that has no commit yet.")
    branch: Words = Field("", description="Empty for a tag or a detached head.")
    dirty: bool = Field(False, description="Whether the tree had changes that are in no commit.")
    url: Annotated[Words, AfterValidator(without_credentials)] = Field(
        "", description="The remote. Any credentials in it are dropped."
    )
    folder: Words = Field("", description="The project's folder in the repository.")


class CloneRecord(GitRecord):
    ref: Words = Field("", description="For a clone, the ref that was asked for.")
    cluster: Words = Field("", description="For a clone, where it was made.")


def after_an_edit(git: dict[str, Any]) -> dict[str, Any]:
    return git and git | {"dirty": True}
