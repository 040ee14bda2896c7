"""From the files that an attempt handed in to its cases."""

from collections.abc import Iterator, Sequence
from typing import IO

from kernelgate_service.core.storage.blobs import Blobs
from kernelgate_service.results.cases import Parsed
from kernelgate_service.results.conformance import read_conformance
from kernelgate_service.results.junit import read_junit
from kernelgate_service.runs.tables import StoredFile

_MAX_PROBLEMS = 10


def read_cases(blobs: Blobs, files: Sequence[StoredFile]) -> Parsed | None:
    """None where no file is a test report."""
    lost: list[str] = []

    def opened(kind: str) -> Iterator[tuple[str, IO[bytes]]]:
        for file in files:
            if file.kind == kind:
                try:
                    with blobs.open(file.sha256) as source:
                        yield file.path, source
                except FileNotFoundError:
                    lost.append(f"{file.path} is no longer in storage.")

    if not any(file.kind in ("junit", "conformance") for file in files):
        return None
    parsed = read_junit(opened("junit"))
    for path, source in opened("conformance"):
        suite = read_conformance(path, source)
        suite.cases.update(parsed.cases)
        suite.problems += parsed.problems
        suite.files = parsed.files
        parsed = suite
    parsed.problems = (parsed.problems + lost)[:_MAX_PROBLEMS]
    return parsed
