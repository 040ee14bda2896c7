"""A window on an attempt's log."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Annotated

from fastapi import Query
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from kernelgate_service.context import Service
from kernelgate_service.core.storage.log_files import is_error
from kernelgate_service.web.access.lookup import detailed_attempt
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.api.artifacts import attachment_headers

WINDOW_LINES = 400
MAX_MATCHES = 100
_LINES_ABOVE = 40

LineNumber = Annotated[int | None, Query(ge=1, le=2**40)]


@dataclass
class LogRequest:
    """With none of these, the end of the log."""

    start: LineNumber = None
    line: LineNumber = None  # Shown with the lines around it.
    search: Annotated[str | None, Query(max_length=200)] = None
    first_error: bool = False


class LogLine(BaseModel):
    number: int
    text: str
    cut: bool
    error: bool


class LogWindow(BaseModel):
    size: int
    total_lines: int
    lines: list[LogLine]
    line: int | None = None  # The one asked for, or the first error.
    next: int | None = None  # Pass it as `start` for what follows.


def read_window(service: Service, viewer: Rights, attempt_id: int, wanted: LogRequest) -> LogWindow:
    with service.database.read() as session:
        detailed_attempt(session, viewer, attempt_id)
    with service.logs.lines(attempt_id) as log:
        window = LogWindow(size=log.size, total_lines=log.lines, lines=[])
        if wanted.search:
            found = list(islice(log.search(wanted.search, wanted.start or 1), MAX_MATCHES + 1))
            lines = [line for at in found[:MAX_MATCHES] for line in log.read_lines(at, 1)]
            window.next = found[-1] if len(found) > MAX_MATCHES else None
        else:
            window.line = log.first_error() if wanted.first_error else wanted.line
            tail = max(1, log.lines - WINDOW_LINES + 1)
            first = wanted.start or min(max(1, (window.line or 2**41) - _LINES_ABOVE), tail)
            lines = list(log.read_lines(first, WINDOW_LINES))
            window.next = first + WINDOW_LINES if first + WINDOW_LINES <= log.lines else None
    window.lines = [
        LogLine(number=number, text=text.decode(errors="replace"), cut=cut, error=is_error(text))
        for number, text, cut in lines
    ]
    return window


def download(service: Service, viewer: Rights, attempt_id: int) -> StreamingResponse:
    with service.database.read() as session:
        detailed_attempt(session, viewer, attempt_id)

    def chunks() -> Iterator[bytes]:
        offset = 0
        while chunk := service.logs.read(attempt_id, offset, 2**20):
            offset += len(chunk)
            yield chunk

    headers = attachment_headers(f"attempt-{attempt_id}.log")
    return StreamingResponse(chunks(), headers=headers, media_type="text/plain")
