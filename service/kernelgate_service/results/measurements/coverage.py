"""How many of a change's lines ran, from lcov or Cobertura."""

import io
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import IO, TypedDict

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
        self._by_name: defaultdict[str, list[str]] = defaultdict(list)
        for path in tracked:
            self._by_name[posixpath.basename(path)].append(path)
        self._ran: dict[tuple[str, int], bool] = {}
        self._reported: set[str] = set()
        self._current = ""
        self._roots: list[str] = []
        self._in_source = False

    def read(self, source: IO[bytes]) -> None:
        buffered = io.BufferedReader(_Raw(source))
        head = buffered.peek(200)
        encoding, self._roots, self._current = encoding_of(head), [], ""
        if head.decode(encoding, "ignore").lstrip().startswith("<"):
            try:
                stream_xml(buffered, self)
            except Malformed as error:
                raise Unreadable(str(error)) from None
        else:
            self._read_lcov(io.TextIOWrapper(buffered, encoding, "replace"))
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
        """A report's paths start anywhere, so the file that shares most of its ending is meant."""
        reported = reported.replace("\\", "/")
        spellings = [posixpath.normpath(f"/{root}/{reported}") for root in (*self._roots, "")]
        candidates = self._by_name.get(posixpath.basename(reported), [])
        fits = [p for p in candidates if any(full.endswith(f"/{p}") for full in spellings)]
        if not fits:
            fits = [p for p in candidates if f"/{p}".endswith("/" + spellings[-1].lstrip("/"))]
            fits = fits if len(fits) == 1 else []
        self._current = max(fits, key=len, default="")
        if self._current:
            self._reported.add(self._current)

    def _count(self, number: str, hits: str) -> None:
        if lines := self._changed.get(self._current):
            try:
                place, ran = (self._current, int(number)), float(hits) > 0
            except ValueError:
                raise Unreadable(f"has a line of {self._current} with no number or count") from None
            if place[1] in lines:
                self._ran[place] = ran or self._ran.get(place, False)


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
