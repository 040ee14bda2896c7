"""`kernelgate record`: runs a program with the recorder in each Python that it starts."""

import json
import os
import signal
import subprocess
import tempfile
from array import array
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from kernelgate_conformance.calls.recordings import HEADER, read_line
from kernelgate_conformance.device import calls
from kernelgate_conformance.errors import SuiteError

_STARTUP = Path(calls.__file__).with_name("startup")


def record(command: Sequence[str], output: Path) -> tuple[int, int]:
    """The program's exit code, as a shell gives it, and how many distinct calls it made."""
    output = output.resolve()
    output.parent.mkdir(parents=True, exist_ok=True)
    earlier = output.read_bytes() if output.exists() else None
    output.write_text(HEADER + "\n")
    with tempfile.TemporaryDirectory() as counts:
        path = os.pathsep.join(filter(None, [str(_STARTUP), os.environ.get("PYTHONPATH")]))
        added = {"KERNELGATE_RECORDING": str(output), "KERNELGATE_RECORDING_COUNTS": counts}
        lines: list[dict[str, Any]] = []
        try:
            code = _run(command, {**os.environ, **added, "PYTHONPATH": path})
        finally:
            lines = _counted(output, Path(counts))
            _finish(output, lines, earlier)
    return 128 - code if code < 0 else code, len(lines)


def _run(command: Sequence[str], environment: dict[str, str]) -> int:
    try:
        process = subprocess.Popen(command, env=environment)
    except OSError as error:
        raise SuiteError(f"could not run {command[0]}: {error.strerror}") from None
    # The terminal gives the program its own Ctrl-C, and the counts are written once it has ended.
    usual = {
        signal.SIGINT: signal.signal(signal.SIGINT, lambda *_: None),
        signal.SIGTERM: signal.signal(signal.SIGTERM, lambda *_: process.terminate()),
    }
    try:
        return process.wait()
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


def _counted(output: Path, folder: Path) -> list[dict[str, Any]]:
    """Each process wrote its own lines, so the same call may be there several times."""

    @cache
    def counts_of(process: str) -> Sequence[int]:
        return array("q", (folder / process).read_bytes())

    lines: dict[str, dict[str, Any]] = {}
    for text in output.read_text().splitlines()[1:]:
        try:
            line = json.loads(text)
        except ValueError:  # the disk filled up
            continue
        process, number = line.pop("counter")
        kept = lines.setdefault(read_line(text).key, {**line, "count": 0})
        kept["count"] += max(1, counts_of(process)[number])
    return list(lines.values())


def _finish(output: Path, lines: Sequence[dict[str, Any]], earlier: bytes | None) -> None:
    """A run that made no call leaves an earlier recording as it was."""
    text = "".join(f"{line}\n" for line in [HEADER, *map(json.dumps, lines)]).encode()
    unfinished = output.with_name(f"{output.name}.new")
    unfinished.write_bytes(text if lines or earlier is None else earlier)
    unfinished.replace(output)
