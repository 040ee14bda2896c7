"""A pipeline that has been read, expanded and checked."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from kernelgate_service.pipelines.blocks import Parameter
from kernelgate_service.pipelines.conventions import Conventions
from kernelgate_service.pipelines.errors import Problem
from kernelgate_service.pipelines.expectations import is_expectations_file
from kernelgate_service.pipelines.inputs import DeclaredInput
from kernelgate_service.pipelines.language import JobBlock, Schedule
from kernelgate_service.runs.planned import PlannedJob


@dataclass(frozen=True)
class PipelineJob:
    planned: PlannedJob
    block: JobBlock  # As written, with matrix values filled in. It holds the filters.
    # Given a cause and the keys that lead to its place, it finds the file and the line.
    problem: Callable[..., Problem] = field(compare=False)


@dataclass(frozen=True)
class Pipeline:
    jobs: tuple[PipelineJob, ...]  # Each after the jobs that it needs.
    schedules: Mapping[str, Schedule]
    push_branches: tuple[str, ...]
    conventions: Conventions
    files: tuple[str, ...]
    push_tags: tuple[str, ...] = ()
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    inputs: tuple[DeclaredInput, ...] = ()

    @property
    def planned(self) -> list[PlannedJob]:
        return [job.planned for job in self.jobs]

    @cached_property
    def expectations(self) -> set[str]:
        conforms = (job.conform for job in self.planned if job.conform)
        return {conform.expectations for conform in conforms if conform.expectations}

    def holds_expectations(self, path: str) -> bool:
        return any(is_expectations_file(path, named) for named in self.expectations)

    def is_gating(self, path: str) -> bool:
        """Whether a pull request needs approval to change that file for itself."""
        return path in self.files or self.holds_expectations(path)

    def tightened_by(self, other: "Pipeline") -> "Pipeline":
        """With every job that `other` makes required or unskippable made so here."""
        theirs = {job.name: job for job in other.planned}

        def tightened(job: PipelineJob) -> PipelineJob:
            ours = job.planned
            same = theirs.get(ours.name, ours)
            update = {
                "required": ours.required or same.required,
                "skippable": ours.skippable and same.skippable,
            }
            return replace(job, planned=ours.model_copy(update=update))

        return replace(self, jobs=tuple(map(tightened, self.jobs)))
