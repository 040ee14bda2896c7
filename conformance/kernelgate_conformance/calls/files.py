"""Reads a file of calls, or has the framework's examples written to one."""

import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from kernelgate_conformance.backends import Backend
from kernelgate_conformance.calls import recordings, traced
from kernelgate_conformance.calls.given import GivenCall, Unreadable
from kernelgate_conformance.device.calls import examples
from kernelgate_conformance.device.calls.recorder import MOST_CALLS
from kernelgate_conformance.errors import SuiteError
from kernelgate_conformance.selection import read_text
from kernelgate_conformance.session import Session

_MOST_BYTES, _LINE_CHARACTERS = 128 << 20, 1 << 20
_EXAMPLES_SECONDS = 1800


def read_calls(path: Path) -> list[GivenCall]:
    if path.is_file() and path.stat().st_size > _MOST_BYTES:
        raise SuiteError(f"{path}: a file of calls holds at most {_MOST_BYTES >> 20} MiB")
    calls = _distinct(read_text(path).split("\n"), path.name)
    if not any(call.op != "unreadable" for call in calls):
        first = f"; {calls[0].problem}" if calls else ""
        raise SuiteError(f"{path} holds no call{first}")
    return calls


def _distinct(lines: Iterable[str], file: str) -> list[GivenCall]:
    """In the order of their first use. A line that cannot be read stays, with its problem."""
    found: dict[str, GivenCall] = {}
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith("#") or recordings.is_header(line):
            continue
        try:
            call = _read(line)
        except Unreadable as error:
            call = GivenCall(f"`{line:.200}`", problem=f"line {number} cannot be read: {error}")
        if earlier := found.get(call.key):
            found[call.key] = replace(earlier, count=earlier.count + call.count)
        elif len(found) == MOST_CALLS:
            raise SuiteError(f"{file}: a file holds at most {MOST_CALLS} distinct calls")
        else:
            found[call.key] = replace(call, source=call.source or f"{file}:{number}")
    return list(found.values())


def _read(line: str) -> GivenCall:
    if len(line) > _LINE_CHARACTERS:
        raise Unreadable(f"it is longer than {_LINE_CHARACTERS} characters")
    return recordings.read_line(line) if line.startswith("{") else traced.read_line(line)


def read_examples(cpu: Backend) -> list[GivenCall]:
    with tempfile.TemporaryDirectory() as folder, Session(cpu) as session:
        log, begun = Path(folder, "begun"), list[str]()
        while True:
            try:
                name = f"{examples.__name__}.record"
                session.ask(name, folder, begun, timeout=_EXAMPLES_SECONDS)
                return _distinct(Path(folder, "calls").read_text().splitlines(), "examples")
            except SuiteError as error:
                before, begun = begun, log.read_text().splitlines() if log.exists() else []
                if begun == before:
                    raise SuiteError(f"could not run the examples: {error}") from None
