"""How many of a change's lines ran, from lcov or Cobertura."""

import io
import posixpath
from collections.abc import Collection, Iterator, Mapping
from typing import IO, TypedDict

from kernelgate_service.results.measurements.report_paths import Match, ReportPaths, meant
from kernelgate_service.results.xml_stream import Malformed, encoding_of, stream_xml

_LONGEST_LINE = 2**16
_LISTED = 20

Lines = Mapping[str, Collection[int]]


class Unreadable(Exception):
    """Says what is wrong with a report, to follow its name."""


class ChangedCoverage(TypedDict):
    covered: int
    total: int
    missed: list[str]  # The first few, as `path:line`.
    unreported: list[str]  # Changed files, of a type that the report has, that it lacks.


class Tally:
    """Keeps only what reports say of the changed lines, so a report's size does not matter."""

    def __init__(self, changed: Lines, tracked: Collection[str]) -> None:
        """`tracked` is every file of the commit."""
        self._changed = changed
        self._paths = ReportPaths(tracked)
        self._ran: dict[tuple[str, int], bool] = {}
        self._reported: set[str] = set()
        self._found: dict[Match, dict[int, bool]] = {}  # In the report that is being read.
        self._current: Match | None = None
        self._roots: list[str] = []
        self._in_source = False

    def read(self, source: IO[bytes]) -> None:
        buffered = io.BufferedReader(_Raw(source))
        head = buffered.peek(200)
        encoding = encoding_of(head)
        self._roots, self._found, self._current = [], {}, None
        if head.decode(encoding, "ignore").lstrip().startswith("<"):
            try:
                stream_xml(buffered, self)
            except Malformed as error:
                raise Unreadable(str(error)) from None
        else:
            self._read_lcov(io.TextIOWrapper(buffered, encoding, "replace"))
        for match in meant(self._found):
            self._reported.add(match.path)
            for number, ran in self._found[match].items():
                self._ran[match.path, number] = ran or self._ran.get((match.path, number), False)
        if not self._reported:
            raise Unreadable("is not lcov or Cobertura, or names no file of this repository")

    def result(self) -> ChangedCoverage:
        missed = sorted(place for place, ran in self._ran.items() if not ran)
        endings = {posixpath.splitext(path)[1] for path in self._reported}
        unreported = [
            path
            for path in sorted(self._changed)
            if path not in self._reported and posixpath.splitext(path)[1] in endings
        ]
        return ChangedCoverage(
            covered=len(self._ran) - len(missed),
            total=len(self._ran),
            missed=[f"{path}:{line}" for path, line in missed[:_LISTED]],
            unreported=unreported[:_LISTED],
        )

    def _read_lcov(self, text: IO[str]) -> None:
        is_open = False
        for line in _lines(text):
            key, _, value = line.partition(":")
            if key == "SF":
                self._open(value)
            elif key == "DA":
                number, _, rest = value.partition(",")
                self._count(number, rest.partition(",")[0])
            is_open = key == "SF" or (is_open and key != "end_of_record")
        if is_open:
            raise Unreadable("is truncated")

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._in_source = tag == "source"
        if tag == "class":
            self._open(attributes.get("filename", ""))
        elif tag == "line":
            self._count(attributes.get("number", ""), attributes.get("hits", ""))

    def text(self, data: str) -> None:
        if self._in_source and len(self._roots) < _LISTED:
            self._roots.append(data.strip())

    def end(self, tag: str) -> None:
        self._in_source = False

    def _open(self, reported: str) -> None:
        self._current = self._paths.match(reported, self._roots)
        if self._current:
            self._found.setdefault(self._current, {})

    def _count(self, number: str, hits: str) -> None:
        match = self._current
        if match and (lines := self._changed.get(match.path)):
            try:
                line, ran = int(number), float(hits) > 0
            except ValueError:
                raise Unreadable(f"has a line of {match.path} with no number or count") from None
            if line in lines:
                self._found[match][line] = ran or self._found[match].get(line, False)


def _lines(text: IO[str]) -> Iterator[str]:
    while line := text.readline(_LONGEST_LINE):
        yield line.strip()


class _Raw(io.RawIOBase):
    """Lets a stream that has only `read` be buffered."""

    def __init__(self, source: IO[bytes]) -> None:
        self._source = source

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._source.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
