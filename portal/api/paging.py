"""Every list answers {items, count}, and takes `limit` and `offset`."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from django.db.models import Model, QuerySet
from ninja import Field, Schema

M = TypeVar("M", bound=Model)
T = TypeVar("T")


class Listing(Schema, Generic[T]):
    items: list[T]
    count: int


class Page(Schema):
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=2**31)

    def of(
        self, rows: QuerySet[M], describe: Callable[[M], Any] = lambda row: row
    ) -> dict[str, Any]:
        shown = rows[self.offset : self.offset + self.limit]
        return {"items": [describe(row) for row in shown], "count": rows.count()}
