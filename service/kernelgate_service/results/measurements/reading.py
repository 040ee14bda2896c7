"""From the benchmark and coverage files that an attempt handed in to measurements."""

from collections.abc import Sequence
from dataclasses import asdict

from kernelgate_conformance.timings import FORMAT, Timings, TimingsError
from kernelgate_service.context import Service
from kernelgate_service.core.git.diffs import added_lines
from kernelgate_service.core.git.mirror import GitError
from kernelgate_service.results.measurements.coverage import Tally, Unreadable
from kernelgate_service.results.tables import Measurement
from kernelgate_service.runs.tables import Run, StoredFile

_MAX_TIMINGS_BYTES = 32 * 2**20


def read_measurements(service: Service, run: Run, files: Sequence[StoredFile]) -> list[Measurement]:
    """It calls git, so hold no write session."""
    found = []
    if benchmark := next((file for file in files if file.kind == "benchmark"), None):
        found.append(_benchmark(service, benchmark))
    if run.base_sha and (reports := [file for file in files if file.kind == "coverage"]):
        found.append(_coverage(service, run, run.base_sha, reports))
    return found


def _benchmark(service: Service, file: StoredFile) -> Measurement:
    measured = Measurement(attempt_id=file.attempt_id, kind="benchmark", data={})
    try:
        if file.size > _MAX_TIMINGS_BYTES:
            raise TimingsError(f"it is larger than {_MAX_TIMINGS_BYTES:,} bytes")
        with service.blobs.open(file.sha256) as source:
            timings = Timings.parse(source.read())
        if not timings.timings:
            raise TimingsError("it has no timings")
        measured.data = {"format": FORMAT, **asdict(timings)}
    except TimingsError as error:
        measured.problem = f"{file.path} cannot be read: {error}."
    except FileNotFoundError:
        measured.problem = f"{file.path} is no longer in storage."
    return measured


def _coverage(service: Service, run: Run, base: str, files: Sequence[StoredFile]) -> Measurement:
    measured = Measurement(attempt_id=files[0].attempt_id, kind="coverage", data={})
    mirror, commit = service.mirror(run.repository), run.commit or run.sha
    try:
        tally = Tally(added_lines(mirror, base, commit), mirror.list_files(commit, "."))
    except GitError as error:
        measured.problem = f"The changed lines could not be found: {error}."
        return measured
    for file in files:
        try:
            with service.blobs.open(file.sha256) as source:
                tally.read(source)
        except Unreadable as error:
            measured.problem = f"{file.path} {error}."
        except FileNotFoundError:
            measured.problem = f"{file.path} is no longer in storage."
    measured.data = dict(tally.result())
    return measured
