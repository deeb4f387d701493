"""Pages of a long history. Django's own count the rows, which costs more the longer it grows."""

from collections.abc import Iterable
from typing import Any, TypeVar

from django.db.models import QuerySet
from django.http import HttpRequest

from portal.pages.ids import read_id

T = TypeVar("T")


class Page(list[T]):
    def __init__(self, rows: Iterable[T], number: int, has_next: bool) -> None:
        super().__init__(rows)
        self.number, self.has_next, self.has_previous = number, has_next, number > 1
        self.previous_page_number, self.next_page_number = number - 1, number + 1


def page_of(request: HttpRequest, rows: QuerySet[Any, T], size: int) -> Page[T]:
    number = min(read_id(request.GET.get("page")), 10**6) or 1
    found = list(rows[(number - 1) * size : number * size + 1])
    return Page(found[:size], number, has_next=len(found) > size)
