"""Checking the files that people write, as the service and the suite would read them."""

from collections.abc import Collection
from pathlib import Path

from kernelgate_service.core import settings
from kernelgate_service.core.errors import SetupError
from kernelgate_service.operations.configuration import load_settings
from kernelgate_service.pipelines import language
from kernelgate_service.pipelines.document import MAX_BYTES
from kernelgate_service.pipelines.errors import PipelineError
from kernelgate_service.pipelines.inputs import refuse_unlisted
from kernelgate_service.pipelines.loading import read_pipeline
from kernelgate_service.pipelines.pipeline import Pipeline


def files_in(place: Path) -> list[Path]:
    if not place.is_dir():
        return [place]
    candidates = (place / name for name in (language.FILE_NAME, settings.FILE_NAME))
    return [file for file in candidates if file.is_file()]


def lint(file: Path, pools: Collection[str] | None, home: Path | None = None) -> tuple[bool, str]:
    """Whether it is sound, and what to say of it. Inputs must be ones that `home` lists."""
    try:
        if file.suffix == ".toml":
            if file.name != settings.FILE_NAME:
                raise SetupError(
                    f"{file}: the service reads only a file named {settings.FILE_NAME}"
                )
            served = [each.name for each in load_settings(file.parent).repositories]
            return True, f"{file}: repositories: {', '.join(served) or 'none'}"
        pipeline = _pipeline(file, pools)
        if home and pipeline.inputs:
            served_from = home if home.is_dir() else home.parent
            refuse_unlisted(pipeline.inputs, load_settings(served_from))
    except (PipelineError, SetupError, OSError) as error:
        return False, str(error)
    if problems := _conformance_problems(pipeline, file.parent):
        return False, "\n".join(dict.fromkeys(problems))
    jobs = (f"{job.name} on {job.pool}" for job in pipeline.planned)
    return True, f"{file}: jobs: {', '.join(jobs)}"


def _pipeline(file: Path, pools: Collection[str] | None) -> Pipeline:
    def read(path: str) -> bytes | None:
        found = file if path == language.FILE_NAME else file.parent / path
        if not found.is_file():
            return None
        with found.open("rb") as stream:
            return stream.read(MAX_BYTES + 1)

    return read_pipeline(read, pools)


def _conformance_problems(pipeline: Pipeline, root: Path) -> list[str]:
    """What only the suite can judge: the names of ops, and expectations files."""
    conforming = [(job.name, job.conform) for job in pipeline.planned if job.conform]
    if not conforming:
        return []
    from kernelgate_conformance import catalog
    from kernelgate_conformance.errors import SuiteError, unknown
    from kernelgate_conformance.expectations.read import read_entries

    known = {name for op in catalog.all_ops().values() for name in (op.name, op.family)}
    problems = [
        f"{language.FILE_NAME}: job {name}: {unknown('op', op, known)}"
        for name, conform in conforming
        for op in conform.ops
        if op not in known
    ]
    for path in sorted(pipeline.expectations - {"shipped"}):
        try:
            read_entries([root / path])
        except SuiteError as error:
            problems.append(str(error))
    return problems
