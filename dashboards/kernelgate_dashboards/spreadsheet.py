"""Tables as CSV, in which no cell of text can become a formula, a number or a date."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import TypeVar

from fastapi import Response

from kernelgate_service.web.api.artifacts import attachment_headers
from kernelgate_service.web.api.paging import Page

T = TypeVar("T")

MAX_ROWS = 200_000
_FORMULA_STARTS = tuple("=+-@＝＋－＠")
# A spreadsheet would read the branch 3.10 as 3.1, whatever the quotes around it.
_TAKEN_FOR_A_VALUE = re.compile(r"[\d.][\d.,:/ -]*(e[+-]?\d+|%)?|true|false", re.IGNORECASE)


def cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    if not isinstance(value, str):
        return value
    risky = value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r", "\n"))
    return f"'{value}" if risky or _TAKEN_FOR_A_VALUE.fullmatch(value) else value


def export(name: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Response:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(cell, columns))
    rows = iter(rows)
    writer.writerows(map(cell, row) for row in islice(rows, MAX_ROWS))
    if next(rows, None) is not None:
        writer.writerow([f"The export ends at {MAX_ROWS:,} rows; narrow its filters."])
    # Excel reads a file as UTF-8 only if it starts with a byte-order mark.
    content = text.getvalue().encode("utf-8-sig", errors="replace")
    return Response(content, headers=attachment_headers(f"{name}.csv"), media_type="text/csv")


def export_fields(name: str, fields: Sequence[str], items: Iterable[object]) -> Response:
    return export(name, fields, ([getattr(item, field) for field in fields] for item in items))


def every_item(page_at: Callable[[int | None], Page[T]]) -> Iterator[T]:
    cursor = None
    while True:
        page = page_at(cursor)
        yield from page.items
        if page.next is None:
            return
        cursor = int(page.next)
