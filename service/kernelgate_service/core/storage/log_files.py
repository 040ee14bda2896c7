"""Reading a log by line number, in bounded time and memory however large it is."""

import bisect
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import BinaryIO

import numpy as np

BLOCK_BYTES = 2**18
MAX_LINE_BYTES = 2000
_CACHED_LOGS = 200
_ESCAPE_ROOM = 200
_NEWLINE = ord("\n")

# Plain words find candidates at memory speed, and the pattern then confirms the line.
_ERROR_WORDS = (b"error", b"fail", b"fatal", b"traceback", b"fault", b"panic", b", wanted ")
_ERROR = re.compile(
    rb"(?i:\b(?:fatal )?error(?:\[\w+\])?:|\bfatal:|segmentation fault|^panic:)"
    rb"|\b(?:ERROR|FAIL|FAILED|FATAL)\b|\b[A-Z]\w{0,60}Error:|^Traceback \(|\*\*\* ?Failed"
    rb"|\*\*\* .{0,200} Error \d|: got .{1,200}, wanted "
)
_ESCAPE = re.compile(rb"\x1b\[[0-9;:?]{0,40}[A-Za-z]|\x1b\(B")


def is_error(line: bytes) -> bool:
    return bool(_ERROR.search(_ESCAPE.sub(b"", line[:MAX_LINE_BYTES])))


class LineCounts:
    """How many lines end before each whole block. A log only grows, so these never change."""

    def __init__(self) -> None:
        self._known: Callable[[int], list[int]] = lru_cache(_CACHED_LOGS)(lambda _attempt: [0])

    def of(self, attempt_id: int, log: BinaryIO, size: int) -> list[int]:
        whole, known = size // BLOCK_BYTES, self._known(attempt_id)
        counts = known[: whole + 1]
        log.seek((len(counts) - 1) * BLOCK_BYTES)
        while len(counts) <= whole:
            counts.append(counts[-1] + _newlines(log.read(BLOCK_BYTES)))
        known[: len(counts)] = counts  # One step, so threads need no lock.
        return counts


def _newlines(block: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == _NEWLINE))


class LogFile:
    """The first `size` bytes of an open log. Lines count from 1."""

    def __init__(self, log: BinaryIO, size: int, counts: list[int]) -> None:
        self._log, self.size, self._counts = log, size, counts
        self._ended = counts[-1] + _newlines(self._read((len(counts) - 1) * BLOCK_BYTES))
        self.lines = self._ended + (size > 0 and self._read(size - 1) != b"\n")

    def _read(self, offset: int, length: int = BLOCK_BYTES) -> bytes:
        self._log.seek(offset)
        return self._log.read(max(0, min(length, self.size - offset)))

    def offset_of(self, number: int) -> int:
        before = number - 1
        if before <= 0:
            return 0
        if before > self._ended:
            return self.size
        block = bisect.bisect_left(self._counts, before) - 1
        data = np.frombuffer(self._read(block * BLOCK_BYTES), np.uint8)
        ends = np.flatnonzero(data == _NEWLINE)
        return block * BLOCK_BYTES + int(ends[before - self._counts[block] - 1]) + 1

    def read_lines(self, first: int, count: int) -> Iterator[tuple[int, bytes, bool]]:
        """Each line's number, its first `MAX_LINE_BYTES`, and whether there was more."""
        offset = self.offset_of(first)
        for number in range(first, min(first + count, self.lines + 1)):
            text, newline, _ = self._read(offset, MAX_LINE_BYTES + 1).partition(b"\n")
            cut = len(text) > MAX_LINE_BYTES
            yield number, text[:MAX_LINE_BYTES], cut
            offset = self.offset_of(number + 1) if cut else offset + len(text) + len(newline)

    def search(self, text: str, first: int = 1) -> Iterator[int]:
        """The lines that hold `text`, whatever its colours or its ASCII letters' case."""
        return self._matches((text.encode(errors="replace").lower(),), first, lambda _: True)

    def first_error(self) -> int | None:
        return next(self._matches(_ERROR_WORDS, 1, is_error), None)

    def _matches(
        self, words: tuple[bytes, ...], first: int, confirm: Callable[[bytes], bool]
    ) -> Iterator[int]:
        offset, number, reported = self.offset_of(first), first, 0
        overlap = max(map(len, words)) + _ESCAPE_ROOM
        while block := self._read(offset):
            # Stop at a line's end. Within an endless line, step back so that no word is split.
            step = block.rfind(b"\n") + 1
            if step:
                block = block[:step]
            else:
                step = len(block) - overlap if len(block) == BLOCK_BYTES else len(block)
            if b"\x1b" in block:  # A colour may change in the middle of what is looked for.
                block = _ESCAPE.sub(b"", block)
            line, counted = number, 0
            for start, end in _lines_holding(block.lower(), words):
                if confirm(block[start:end]):
                    line, counted = line + block.count(b"\n", counted, start), start
                    if line > reported:
                        yield (reported := line)
            offset, number = offset + step, number + _newlines(block)


def _lines_holding(block: bytes, words: tuple[bytes, ...]) -> list[tuple[int, int]]:
    spans = set()
    for word in words:
        at = block.find(word)
        while at >= 0:
            end = block.find(b"\n", at)
            end = len(block) if end < 0 else end
            spans.add((block.rfind(b"\n", 0, at) + 1, end))
            at = block.find(word, end + 1)
    return sorted(spans)
