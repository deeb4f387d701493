import re
from typing import Any

from django.http import HttpRequest
from ninja.parser import Parser

from jobs.errors import invalid
from jobs.planning.messages import NOT_TEXT


class TextOnly(Parser):
    """JSON can spell a NUL or half a surrogate pair, and a database can store neither."""

    def parse_body(self, request: HttpRequest) -> dict[str, Any]:
        body = super().parse_body(request)
        for field, value in body.items() if isinstance(body, dict) else ():
            if not _is_text([field, value]):
                name = re.sub(NOT_TEXT, "", field)
                raise invalid(name, "This holds a character that is not text.")
        return body


def _is_text(value: object) -> bool:
    if isinstance(value, dict):
        return _is_text([*value, *value.values()])
    if isinstance(value, list):
        return all(map(_is_text, value))
    return not (isinstance(value, str) and re.search(NOT_TEXT, value))
