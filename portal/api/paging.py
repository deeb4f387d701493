"""Every list takes `limit` and `offset`, and answers {items, count}."""

from collections.abc import Callable
from typing import Any

from ninja import Field
from ninja.pagination import LimitOffsetPagination

from portal.http.requests import Request

MAX_LIMIT = 1000


class Pagination(LimitOffsetPagination):
    """`describe` turns each row of the page into its item, where the schema alone cannot."""

    class Input(LimitOffsetPagination.Input):
        limit: int = Field(100, ge=1, le=MAX_LIMIT)
        # A larger one would overflow the database's integers.
        offset: int = Field(0, ge=0, le=2**31)

    def __init__(self, describe: Callable[[Request, Any], Any] = lambda _, row: row) -> None:
        super().__init__(max_limit=MAX_LIMIT)
        self.describe = describe

    def paginate_queryset(self, queryset: Any, pagination: Any, request: Any, **_: Any) -> Any:
        page = super().paginate_queryset(queryset, pagination, request)
        return page | {"items": [self.describe(request, row) for row in page["items"]]}
