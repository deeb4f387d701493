"""Pydantic's findings, in words for a person."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator

from jobs.errors import Problem

# Neither PostgreSQL nor a process's arguments can hold a NUL or half a surrogate pair.
NOT_TEXT = "[\0\ud800-\udfff]"
WORDING = {
    "missing": "This is required.",
    "extra_forbidden": "There is no such setting.",
    "greater_than_equal": "Use {ge} or more.",
    "less_than_equal": "Use {le} or less.",
    "int_parsing": "Enter a whole number.",
    "int_from_float": "Enter a whole number.",
    "int_type": "Enter a whole number.",
    "enum": "Choose one of {expected}.",
    "string_too_long": "Use at most {max_length} characters.",
    "too_long": "Use at most {max_length} {things}.",
    "value_error": "{error}",
}
# What a field's entries are called.
THINGS = {"args": "arguments", "env": "variables", "tags": "tags"}


def problems_in(errors: Iterable[Mapping[str, Any]]) -> list[Problem]:
    return [Problem(str(next(iter(error["loc"]), "")), message_of(error)) for error in errors]


def message_of(error: Mapping[str, Any]) -> str:
    if wording := WORDING.get(error["type"]):
        return wording.format(things=_things_in(error), **error.get("ctx", {}))
    return f"{error['msg']}."


def _things_in(error: Mapping[str, Any]) -> str:
    if error.get("ctx", {}).get("field_type") == "Value":  # as pydantic calls a Text
        return "characters"
    return THINGS.get(next(reversed(error.get("loc", ())), ""), "entries")


def Pattern(pattern: str, advice: str) -> AfterValidator:
    """Accept only ASCII text that matches in whole, and otherwise give `advice`."""

    def check(value: str) -> str:
        if not re.fullmatch(pattern, value, re.ASCII):
            raise ValueError(advice)
        return value

    return AfterValidator(check)


def _storable(value: str) -> str:
    if re.search(NOT_TEXT, value):
        raise ValueError("This holds a character that is not text.")
    return value


Text = Annotated[str, AfterValidator(_storable)]
