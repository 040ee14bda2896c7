"""Starting a repository's pipeline for one commit."""

import hashlib
from collections.abc import Mapping
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from kernelgate_service.context import Service
from kernelgate_service.core.audit import record
from kernelgate_service.core.tables import Repository
from kernelgate_service.pipelines.blocks import InputBlock
from kernelgate_service.pipelines.errors import suggestion
from kernelgate_service.pipelines.patterns import named, selectors
from kernelgate_service.pipelines.pipeline import Pipeline
from kernelgate_service.pipelines.planning import Trigger, parameter_values, plan
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.planned import Input, PlannedJob
from kernelgate_service.runs.states import Event
from kernelgate_service.runs.tables import Run
from kernelgate_service.upstreams.sharing import private_without_github
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.manual.targets import Forbidden, InvalidSubmission, Target, find_target

REF = r"^[^-+:\s*^~\x00][^:\s*^~\x00]{0,250}$"
_Value = Annotated[str, Field(max_length=10_000, pattern=r"^[^\x00]*$", coerce_numbers_to_str=True)]


class Submission(BaseModel):
    model_config = ConfigDict(extra="forbid")

    repository: str = Field(
        max_length=1000,
        description="A configured `owner/name`, or an absolute path on the service's machine.",
    )
    ref: str = Field(
        default="HEAD", pattern=REF, description="A branch, a tag or a whole commit id."
    )
    commit: str | None = Field(
        default=None,
        pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$",
        description="Where `ref` was when it was chosen. That commit runs, even if `ref` moved.",
    )
    key: str | None = Field(
        default=None,
        max_length=100,
        description="A request that repeats an earlier one, with its key, gets that one's run.",
    )
    jobs: list[str] = Field(
        default=[],
        max_length=1000,
        description="Only these jobs, groups or pools, and their needs.",
    )
    parameters: dict[str, _Value] = Field(
        default={}, max_length=100, description="Values for the pipeline's `parameters`."
    )
    inputs: dict[str, _Value] = Field(
        default={},
        max_length=100,
        description="By input, the ref or version to take in place of the pipeline's.",
    )


def submit(service: Service, submission: Submission, viewer: Rights) -> int:
    if submission.inputs and not viewer.administrator:
        raise Forbidden("Only an administrator may choose a run's inputs.")
    target = find_target(service, submission.repository, submission.ref, viewer, submission.commit)
    name, sha, by = target.repository, target.pinned.commit, viewer.name or ""
    planned = _with_inputs(_plan(target, submission), target.pipeline, submission.inputs)
    run = Run(
        repository=name,
        event=Event.MANUAL,
        branch=target.branch,
        tag=target.tag,
        title=service.mirror(name).git("log", "-1", "--format=%s", sha)[:500],
        author=by,
        sha=sha,
        commit=sha,
        tree=target.pinned.tree,
        config_sha=sha,
        parameters=parameter_values(target.pipeline, submission.parameters) or None,
        trusted=True,
    )
    if submission.key:
        run.key = f"manual:{hashlib.sha256(f'{by} {submission!r}'.encode()).hexdigest()}"
    try:
        with service.database.write() as session:
            if service.settings.github is None or not service.settings.repository(name):
                session.merge(Repository(name=name, private=private_without_github(service)))
            lifecycle.start_run(session, run, planned)
            record(session, by, "submit", f"run {run.id}", f"{name} at {sha}")
    except IntegrityError:
        with service.database.read() as session:
            if run.key and (same := session.scalar(select(Run.id).filter_by(key=run.key))):
                return same
        raise
    return run.id


def _plan(target: Target, submission: Submission) -> list[PlannedJob]:
    pipeline, given = target.pipeline, submission.parameters
    for name in submission.jobs:
        if not named(name, pipeline.planned):
            hint = suggestion(name, selectors(pipeline.planned), "names")
            raise InvalidSubmission(f"'{name}' is not a job, group or pool; {hint}")
    _check_parameters(pipeline, given)
    only = submission.jobs or None
    trigger = Trigger(Event.MANUAL, target.branch, only=only, tag=target.tag, parameters=given)
    planned = plan(pipeline, trigger)
    if all(job.filtered for job in planned):
        asked = {job for name in submission.jobs for job in named(name, planned)}
        why = next((f": {j.name}: {j.filtered}" for j in planned if j.name in asked), "")
        raise InvalidSubmission(f"no job of this pipeline runs on a manual event{why}")
    return planned


def _check_parameters(pipeline: Pipeline, given: Mapping[str, str]) -> None:
    for name in sorted(given.keys() - pipeline.parameters.keys()):
        hint = suggestion(name, pipeline.parameters, "parameters")
        raise InvalidSubmission(f"'{name[:80]}' is not a parameter; {hint}")
    for name, parameter in pipeline.parameters.items():
        if parameter.required and not given.get(name):
            raise InvalidSubmission(f"the parameter {name} is required")
        if name in given and parameter.choices and given[name] not in parameter.choices:
            choices = ", ".join(parameter.choices)
            raise InvalidSubmission(
                f"{name} cannot be '{given[name][:80]}'; choose from: {choices}"
            )


def _with_inputs(
    jobs: list[PlannedJob], pipeline: Pipeline, chosen: Mapping[str, str]
) -> list[PlannedJob]:
    inputs = {each.input.name: each.input for each in pipeline.inputs}
    for name, value in chosen.items():
        if name not in inputs:
            raise InvalidSubmission(
                f"'{name[:80]}' is not an input; {suggestion(name, inputs, 'inputs')}"
            )
        inputs[name] = _redirected(inputs[name], value)
    return [job.model_copy(update={"inputs": [inputs[i.name] for i in job.inputs]}) for job in jobs]


def _redirected(wanted: Input, value: str) -> Input:
    key = "version" if wanted.package else "ref"
    origin = wanted.model_dump(include={"repository", "package", "index"})
    try:
        block = InputBlock.model_validate({**origin, key: value})
    except ValidationError as error:
        why = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise InvalidSubmission(f"the input {wanted.name}: {why}") from None
    return wanted.model_copy(update={key: getattr(block, key)})
