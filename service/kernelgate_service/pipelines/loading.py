"""Reading a pipeline and the files it includes, and checking them as a whole."""

import graphlib
import posixpath
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from kernelgate_service.core.git.mirror import GitError, Mirror
from kernelgate_service.pipelines import document as documents
from kernelgate_service.pipelines.document import Document, Location
from kernelgate_service.pipelines.errors import MissingPipeline, PipelineError, Problem, suggestion
from kernelgate_service.pipelines.inputs import DeclaredInput, declared_in, with_upstream
from kernelgate_service.pipelines.language import FILE_NAME, MainFile, Schedule, VendorFile
from kernelgate_service.pipelines.matrix import MAX_JOBS, Variant, variants
from kernelgate_service.pipelines.patterns import ALL, name_key, named, selectors
from kernelgate_service.pipelines.pipeline import Pipeline, PipelineJob
from kernelgate_service.pipelines.validation import validated
from kernelgate_service.runs.planned import PlannedJob

Reader = Callable[[str], bytes | None]


@dataclass(frozen=True)
class _File:
    document: Document
    content: VendorFile
    pools: Collection[str] | None = None


def load_pipeline(
    mirror: Mirror, commit: str, known_pools: Collection[str] | None = None
) -> Pipeline:
    """The pipeline at `commit`. Raises PipelineError. With no `known_pools`, any pool will do."""

    def read(path: str) -> bytes | None:
        try:
            return mirror.read_file(commit, path, documents.MAX_BYTES)
        except GitError as error:
            if not mirror.resolve(commit):
                raise
            raise PipelineError(Problem(path, None, str(error))) from None

    main = read(FILE_NAME)
    with suppress(_HasOtherFiles):
        return _of_one_file(main, None if known_pools is None else frozenset(known_pools))
    return read_pipeline(read, known_pools)


class _HasOtherFiles(Exception):
    pass


@lru_cache(maxsize=64)
def _of_one_file(raw: bytes | None, known_pools: frozenset[str] | None) -> Pipeline:
    """Most commits leave the pipeline as it was."""

    def read(path: str) -> bytes | None:
        if path != FILE_NAME:
            raise _HasOtherFiles
        return raw

    return read_pipeline(read, known_pools)


def read_pipeline(read: Reader, known_pools: Collection[str] | None = None) -> Pipeline:
    """`read` gives the bytes at a path in the repository, or None."""
    raw = read(FILE_NAME)
    if raw is None:
        hint = (
            "rename .kernelgate.yaml" if read(".kernelgate.yaml") else "kernelgate init writes one"
        )
        raise MissingPipeline(Problem(FILE_NAME, None, f"there is no such file; {hint}"))
    document = _parsed(FILE_NAME, raw)
    main = validated(document, MainFile)
    files = [_File(document, main), *_included(document, main, read)]
    found = _expanded(files, known_pools)
    if not found:
        raise PipelineError(
            document.problem(("jobs",), "there are no jobs; list them under 'jobs'")
        )
    inputs = declared_in((file.document, file.content) for file in files)
    pipeline = Pipeline(
        jobs=_ordered(found, inputs),
        inputs=tuple(inputs.values()),
        parameters=main.parameters,
        push_tags=tuple(main.push_tags),
        schedules=_schedules(files),
        push_branches=tuple(main.push_branches),
        conventions=main.conventions,
        files=tuple(file.document.file for file in files),
    )
    if problems := list(_unknown_selectors(pipeline, files)):
        raise PipelineError(*problems)
    return pipeline


_parsed = lru_cache(maxsize=64)(documents.parse)


def _included(document: Document, main: MainFile, read: Reader) -> Iterator[_File]:
    seen = {FILE_NAME}
    for index, include in enumerate(main.include):
        path = posixpath.normpath(include.file)
        raw = None if path in seen else read(path)
        if raw is None:
            cause = "is included twice" if path in seen else "does not exist"
            raise PipelineError(document.problem(("include", index), f"{path} {cause}"))
        seen.add(path)
        included = _parsed(path, raw)
        yield _File(included, validated(included, VendorFile), include.pools)


def _expanded(files: Sequence[_File], known_pools: Collection[str] | None) -> list[Variant]:
    found: dict[str, Variant] = {}
    problems: list[Problem] = []
    for file in files:
        env = {**files[0].content.env, **file.content.env}
        for name, block in file.content.jobs.items():
            said = (each.pipefail for each in (block, file.content, files[0].content))
            pipefail = next((each for each in said if each is not None), None)
            whole = block.model_copy(update={"pipefail": pipefail})
            for variant in variants(file.document, name, whole, env):
                problems += _pool_problems(variant, file.pools, known_pools)
                twin = found.setdefault(name_key(variant.planned.name), variant)
                if twin is not variant:
                    cause = f"'{twin.planned.name}' is already a job in {twin.document.file}"
                    problems.append(variant.problem(cause))
                if name_key(name) in (ALL, "all failed"):
                    problems.append(variant.problem(f"'{name}' is a word that commands use"))
                if len(found) > MAX_JOBS:
                    raise PipelineError(variant.problem(f"more than {MAX_JOBS} jobs in all"))
    if problems:
        raise PipelineError(*problems)
    return list(found.values())


def _pool_problems(
    variant: Variant, allowed: Collection[str] | None, known: Collection[str] | None
) -> Iterator[Problem]:
    pool = variant.planned.pool
    if allowed is not None and pool not in allowed:
        cause = f"this file may not use pool '{pool}', only {', '.join(allowed)}"
        yield variant.problem(cause, "pool")
    elif known is not None and pool not in known:
        hint = suggestion(pool, known, "pools")
        yield variant.problem(f"no worker serves pool '{pool}'; {hint}", "pool")


def _needs(variant: Variant, found: Sequence[Variant]) -> Iterator[str]:
    """Of a needed matrix, only the combinations that agree with this job's own values."""
    for index, need in enumerate(variant.block.needs):
        family = [other for other in found if need in (other.family, other.planned.name)]
        agreeing = [
            other.planned.name
            for other in family
            if need == other.planned.name
            or all(variant.values.get(axis, value) == value for axis, value in other.values.items())
        ]
        if not agreeing:
            hint = suggestion(need, {other.family for other in found}, "jobs")
            why = "has no matching combination" if family else f"is not a job; {hint}"
            cause = f"'{variant.planned.name}' needs '{need}', which {why}"
            raise PipelineError(variant.problem(cause, "needs", index))
        for other in (other.planned for other in family if other.planned.name in agreeing):
            may_see = variant.planned.private and variant.planned.pool == other.pool
            if other.private and (other.artifacts or other.trees) and not may_see:
                cause = (
                    f"only private jobs of pool '{other.pool}' may use the artifacts of '{need}'"
                )
                raise PipelineError(variant.problem(cause, "needs", index))
        yield from agreeing


def _ordered(
    found: Sequence[Variant], inputs: Mapping[str, DeclaredInput]
) -> tuple[PipelineJob, ...]:
    by_name = {variant.planned.name: variant for variant in found}
    needs = {name: list(dict.fromkeys(_needs(v, found))) for name, v in by_name.items()}
    try:
        order = list(graphlib.TopologicalSorter(needs).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        cause = f"a cycle in 'needs': {' -> '.join(cycle)}"
        raise PipelineError(by_name[cycle[0]].problem(cause, "needs")) from None
    position = {name: index for index, name in enumerate(by_name)}
    planned: dict[str, PlannedJob] = {}
    for name in order:  # As written, but never before a need.
        planned[name] = with_upstream(by_name[name], [planned[n] for n in needs[name]], inputs)
        position[name] = max([position[name], *(position[need] for need in needs[name])])
    return tuple(
        PipelineJob(planned[n], by_name[n].block, by_name[n].problem)
        for n in sorted(order, key=position.__getitem__)
    )


def _schedules(files: Sequence[_File]) -> dict[str, Schedule]:
    schedules: dict[str, Schedule] = {}
    for file in files:
        for name, schedule in file.content.schedules.items():
            if name in schedules:
                cause = f"another file has a schedule named '{name}'"
                raise PipelineError(file.document.problem(("schedules", name), cause))
            own = file is not files[0] and schedule.jobs is None
            update = {"jobs": list(file.content.jobs)} if own else {}
            schedules[name] = schedule.model_copy(update=update)
    return schedules


def _unknown_selectors(pipeline: Pipeline, files: Sequence[_File]) -> Iterator[Problem]:
    main, conventions = files[0].document, pipeline.conventions
    uses: list[tuple[Document, Location, list[str]]] = []
    for file in files:
        for name, schedule in file.content.schedules.items():
            uses.append((file.document, ("schedules", name, "jobs"), schedule.jobs or []))
    for text, marker in conventions.markers.items():
        uses.append((main, ("conventions", "markers", text), marker.add + (marker.only or [])))
    for alias, targets in conventions.aliases.items():
        uses.append((main, ("conventions", "aliases", alias), targets))
    for document, location, names in uses:
        for name in names:
            if not named(name, pipeline.planned):
                hint = suggestion(name, selectors(pipeline.planned), "names")
                yield document.problem(location, f"'{name}' is not a job, group or pool; {hint}")
