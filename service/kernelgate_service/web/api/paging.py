"""One page of a list."""

from collections.abc import Callable, Sequence
from typing import Annotated, Generic, TypeVar

from fastapi import Query
from pydantic import BaseModel

from kernelgate_service.core.database.base import MAX_ID

T = TypeVar("T")
R = TypeVar("R")

MAX_LIMIT = 500
Limit = Annotated[int, Query(ge=1, le=MAX_LIMIT)]
Cursor = Annotated[int | None, Query(ge=0, le=MAX_ID - MAX_LIMIT - 1)]
Number = Annotated[int | None, Query(ge=0, le=MAX_ID)]
Text = Annotated[str | None, Query(max_length=2000)]


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = None  # Pass it as `cursor` for the following page.


def keyed(rows: Sequence[R], limit: int, key: Callable[[R], int]) -> tuple[Sequence[R], str | None]:
    """`rows` were asked for with `limit + 1`, which shows whether more follow."""
    return rows[:limit], str(key(rows[limit - 1])) if len(rows) > limit else None


def sliced(rows: Sequence[T], cursor: int | None, limit: int) -> tuple[list[T], str | None]:
    start = cursor or 0
    end = start + limit
    return list(rows[start:end]), str(end) if len(rows) > end else None
