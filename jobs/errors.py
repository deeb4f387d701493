"""How `jobs` says no. Forms show each problem beside its field; the API answers 422."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    field: str
    message: str


class Invalid(Exception):
    """Input that cannot be accepted. Each message names the cause and, where it can, the fix."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(" ".join(problem.message for problem in problems))
        self.problems = problems


def invalid(field: str, message: str) -> Invalid:
    return Invalid(Problem(field, message))


class NotFound(Exception):
    """It does not exist, or this person may not know that it does."""


class Forbidden(Exception):
    """This person may see it, but may not do that to it."""
