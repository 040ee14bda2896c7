"""One job as written becomes a job for each combination of its matrix, and each shard."""

import itertools
import math
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from kernelgate_service.pipelines import filters, shell
from kernelgate_service.pipelines.document import Document, Location
from kernelgate_service.pipelines.errors import PipelineError, Problem, suggestion
from kernelgate_service.pipelines.language import JobBlock
from kernelgate_service.pipelines.validation import validated
from kernelgate_service.runs.planned import PlannedJob

MAX_JOBS = 500
_MAX_NAME = 100
_PLACEHOLDER = re.compile(r"\$\{\{([^{}]*)\}\}")


@dataclass(frozen=True)
class Variant:
    family: str
    values: Mapping[str, str]
    block: JobBlock
    planned: PlannedJob  # Its `needs` are still as written.
    document: Document

    def problem(self, cause: str, *within: str | int) -> Problem:
        return self.document.problem(("jobs", self.family, *within), cause)


def variants(
    document: Document, name: str, block: JobBlock, env: Mapping[str, str]
) -> Iterator[Variant]:
    at = ("jobs", name)
    written = block.model_dump(exclude_unset=True, exclude={"matrix", "exclude"})
    lines = {place[2:]: line for place, line in document.lines.items() if place[:2] == at}
    for values in _combinations(document, name, block):
        data = _filled(written, values, document, at)
        filled = validated(Document(document.file, data, lines), JobBlock)
        for shard in range(1, block.shards + 1):
            planned = _planned(name, filled, values, shard, env)
            if len(planned.name) > _MAX_NAME or not planned.name.isprintable():
                cause = (
                    f"the matrix gives a job name that is not one line of {_MAX_NAME} characters"
                )
                raise PipelineError(document.problem((*at, "matrix"), cause))
            yield Variant(name, values, filled, planned, document)


def _combinations(document: Document, name: str, block: JobBlock) -> list[dict[str, str]]:
    def refuse(key: str, cause: str) -> PipelineError:
        return PipelineError(document.problem(("jobs", name, key), cause))

    count = math.prod(map(len, block.matrix.values())) * block.shards
    if count > MAX_JOBS:
        raise refuse(
            "matrix", f"the matrix of '{name}' has {count:,} jobs; the limit is {MAX_JOBS}"
        )
    for axis, value in (pair for excluded in block.exclude for pair in excluded.items()):
        if value not in block.matrix.get(axis, ()):
            raise refuse("exclude", f"the matrix of '{name}' has no {axis} '{value}'")
    rows = itertools.product(*block.matrix.values())
    every = (dict(zip(block.matrix, row, strict=True)) for row in rows)
    kept = [c for c in every if not any(e.items() <= c.items() for e in block.exclude)]
    if not kept:
        raise refuse("exclude", f"every combination of '{name}' is excluded")
    return kept


def _filled(data: Any, values: Mapping[str, str], document: Document, at: Location) -> Any:
    def value_of(match: re.Match[str]) -> str:
        scope, _, axis = match[1].strip().partition(".")
        if scope == "matrix" and axis in values:
            return values[axis]
        if scope == "matrix":
            hint = suggestion(axis, values, "matrix values")
        else:
            hint = "only ${{ matrix.NAME }} is filled in; the rest comes as environment variables"
        raise PipelineError(document.problem(at, f"unknown value '{match[0][:80]}'; {hint}"))

    if isinstance(data, dict):
        return {key: _filled(item, values, document, (*at, key)) for key, item in data.items()}
    if isinstance(data, list):
        return [_filled(item, values, document, (*at, i)) for i, item in enumerate(data)]
    return _PLACEHOLDER.sub(value_of, data) if isinstance(data, str) else data


def _planned(
    name: str, block: JobBlock, values: Mapping[str, str], shard: int, env: Mapping[str, str]
) -> PlannedJob:
    fields = block.model_dump(include=PlannedJob.model_fields.keys() - {"inputs"})
    fields |= {key: "\n".join(fields[key]) for key in ("run", "setup") if fields[key]}
    fields |= {key: None for key in ("run", "setup") if not fields[key]}
    steps = shell.steps([*(block.setup or ()), *(block.run or ())])
    if steps != [fields[key] for key in ("setup", "run") if fields[key]]:
        fields["steps"] = steps
    if block.submodules:
        rules = filters.path_rules(block.submodules)
        fields["submodules"] = [pattern if wanted else f"!{pattern}" for wanted, pattern in rules]
    fields["pipefail"] = bool(block.pipefail)
    fields["env"] = {**env, **block.env}
    if block.conform:
        fields["unjudged_kernels"] = block.conform.unjudged_kernels
    if block.conform and block.conform.expectations:
        fields["conform"]["expectations"] = posixpath.normpath(block.conform.expectations)
    suffix = list(values.values())
    if block.shards > 1:
        suffix.append(f"{shard}/{block.shards}")
        fields["env"]["KERNELGATE_SHARD"] = suffix[-1]
        if block.conform:
            fields["conform"]["shard"] = suffix[-1]
    if suffix:
        return PlannedJob(name=f"{name} ({', '.join(suffix)})", family=name, **fields)
    return PlannedJob(name=name, **fields)
