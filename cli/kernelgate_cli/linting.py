"""Checking the files that people write, as the service and the suite would read them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelgate_cli.checkouts import tracked_files
from kernelgate_service.core import settings
from kernelgate_service.core.errors import SetupError
from kernelgate_service.operations.configuration import load_settings
from kernelgate_service.pipelines import advice, language
from kernelgate_service.pipelines.document import MAX_BYTES
from kernelgate_service.pipelines.errors import PipelineError
from kernelgate_service.pipelines.inputs import refuse_unlisted
from kernelgate_service.pipelines.loading import read_pipeline
from kernelgate_service.pipelines.pipeline import Pipeline


@dataclass(frozen=True)
class Linted:
    sound: bool
    text: str
    warnings: Sequence[str] = ()


def files_in(place: Path) -> list[Path]:
    if not place.is_dir():
        return [place]
    candidates = (place / name for name in (language.FILE_NAME, settings.FILE_NAME))
    return [file for file in candidates if file.is_file()]


def lint(file: Path, pools: Collection[str] | None, home: Path | None = None) -> Linted:
    """Inputs must be ones that `home` lists."""
    try:
        if file.suffix == ".toml":
            if file.name != settings.FILE_NAME:
                raise SetupError(
                    f"{file}: the service reads only a file named {settings.FILE_NAME}"
                )
            served = [each.name for each in load_settings(file.parent).repositories]
            return Linted(True, f"{file}: repositories: {', '.join(served) or 'none'}")
        pipeline = _pipeline(file, pools)
        if home and pipeline.inputs:
            served_from = home if home.is_dir() else home.parent
            refuse_unlisted(pipeline.inputs, load_settings(served_from))
    except (PipelineError, SetupError, OSError) as error:
        return Linted(False, str(error))
    problems, too_wide = _judged_by_suite(pipeline, file.parent)
    warnings = [*map(str, advice.warnings(pipeline, tracked_files(file.parent))), *too_wide]
    if problems:
        return Linted(False, "\n".join(dict.fromkeys(problems)), warnings)
    jobs = (f"{job.name} on {job.pool}" for job in pipeline.planned)
    return Linted(True, f"{file}: jobs: {', '.join(jobs)}", warnings)


def _pipeline(file: Path, pools: Collection[str] | None) -> Pipeline:
    def read(path: str) -> bytes | None:
        found = file if path == language.FILE_NAME else file.parent / path
        if not found.is_file():
            return None
        with found.open("rb") as stream:
            return stream.read(MAX_BYTES + 1)

    return read_pipeline(read, pools)


def _judged_by_suite(pipeline: Pipeline, root: Path) -> tuple[list[str], list[str]]:
    """Problems and warnings, about the names of ops and about expectations files."""
    conforming = [(job.name, job.conform) for job in pipeline.planned if job.conform]
    if not conforming:
        return [], []
    from kernelgate_conformance import catalog
    from kernelgate_conformance.errors import SuiteError, unknown
    from kernelgate_conformance.expectations.read import expectation_files, read_entries

    known = {name for op in catalog.all_ops().values() for name in (op.name, op.family)}
    problems = [
        f"{language.FILE_NAME}: job {name}: {unknown('op', op, known)}"
        for name, conform in conforming
        for op in conform.ops
        if op not in known and not conform.calls
    ]
    warnings = []
    for path in sorted(pipeline.expectations - {"shipped"}):
        try:
            entries = read_entries(expectation_files(str(root / path), ""))
        except SuiteError as error:
            problems.append(str(error))
            continue
        warnings += [
            f"{entry.where}: this entry excuses any wrong answer of "
            f"{', '.join(entry.op) or 'any op'}; narrow it by class, `max_ulps` or `max_wrong`"
            for entry in entries
            if entry.excuses_everything
        ]
    return problems, warnings
