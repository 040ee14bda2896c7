"""Which jobs a trigger gets."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from kernelgate_service.core.git.mirror import GitError, Mirror
from kernelgate_service.pipelines.conventions import Conventions, Marker
from kernelgate_service.pipelines.errors import JobUnavailable, PipelineError
from kernelgate_service.pipelines.filters import branch_matches, may_match_within, path_matcher
from kernelgate_service.pipelines.loading import load_pipeline
from kernelgate_service.pipelines.patterns import folded, named
from kernelgate_service.pipelines.pipeline import Pipeline, PipelineJob
from kernelgate_service.runs.planned import PlannedJob
from kernelgate_service.runs.states import Event


@dataclass(frozen=True)
class Trigger:
    event: str  # An `Event`. A baseline run ignores every filter.
    branch: str | None = None  # For a pull request, its base. None ignores branch filters.
    changed_files: Sequence[str] | None = None  # None ignores path filters.
    markers: Collection[str] = ()  # From `markers_in`.
    only: Collection[str] | None = None  # Jobs, groups or pools; their needs come with them.
    forced: Collection[str] = ()  # Jobs that run whatever their filters say.
    tag: str | None = None
    parameters: Mapping[str, str] | None = None  # Those that were given.


def plan(pipeline: Pipeline, trigger: Trigger) -> list[PlannedJob]:
    """Every job, each after its needs. Those that do not run have the reason in `filtered`."""
    barred: dict[str, str | None] = {}
    for job in pipeline.jobs:
        lacking = next((need for need in job.planned.needs if barred[need]), None)
        inherited = lacking and f"It needs {lacking}, which does not run here."
        barred[job.planned.name] = _barred(job, trigger) or inherited
    unwanted = _unwanted(pipeline, trigger)
    running = {name for name, why in barred.items() if not why and name not in unwanted}
    running.update(trigger.forced)
    for planned in reversed(pipeline.planned):
        if planned.name in running:
            running.update(planned.needs)
    jobs = [
        job.model_copy(update={"filtered": barred[job.name] or unwanted[job.name]})
        if job.name not in running
        else job
        for job in pipeline.planned
    ]
    if not pipeline.parameters:
        return jobs
    values = parameter_values(pipeline, trigger.parameters or {})
    return [job.model_copy(update={"env": job.env | values}) for job in jobs]


def job_with_needs(
    mirror: Mirror, commit: str, name: str, shards: Sequence[str] = ()
) -> list[PlannedJob]:
    """Of that commit's pipeline, whatever its filters. It calls git, so hold no write session.

    With `shards`, those of the job `name`, or all that it has there if it is divided otherwise.
    """
    try:
        pipeline = load_pipeline(mirror, commit)
    except (PipelineError, GitError) as error:
        raise JobUnavailable(f"its pipeline cannot be read: {str(error).splitlines()[0]}") from None
    planned = {each.name: each for each in plan(pipeline, Trigger(Event.BASELINE))}
    names = list(shards or [name])
    if shards and not planned.keys() >= {*shards}:
        names = [each.name for each in planned.values() if each.unsharded_name == name]
    if not names or names[0] not in planned:
        raise JobUnavailable("its pipeline has no such job")
    for each in names:
        names.extend(need for need in planned[each].needs if need not in names)
    return [job for job in planned.values() if job.name in names]


def parameter_values(pipeline: Pipeline, given: Mapping[str, str]) -> dict[str, str]:
    return {name: given.get(name, each.usual) for name, each in pipeline.parameters.items()}


def markers_in(conventions: Conventions, texts: Iterable[str], changed: Sequence[str]) -> list[str]:
    """The markers that count, given a pull request's title, last message and changed files."""
    said = folded("\n".join(texts))
    return [
        text
        for text, marker in conventions.markers.items()
        if folded(text) in said
        and (marker.paths is None or all(map(path_matcher(marker.paths), changed)))
    ]


def _barred(job: PipelineJob, trigger: Trigger) -> str | None:
    """Why it may not run here even if another job needs it."""
    events, branches = job.block.events, job.block.branches
    if trigger.event == Event.BASELINE:
        return None
    # What gates a pull request also gates its place in the merge queue.
    kinds = {trigger.event} | (
        {Event.PULL_REQUEST} if trigger.event == Event.MERGE_GROUP else set()
    )
    if events is not None and kinds.isdisjoint(events):
        return f"It runs only on: {', '.join(events) or 'nothing'}."
    if job.planned.publish and Event.PULL_REQUEST in kinds:
        return "It publishes, which a pull request never does."
    if branches is not None and not _on_branch(job, trigger, branches):
        return f"It runs only for: {', '.join(branches) or 'no branch'}."
    return None


def _on_branch(job: PipelineJob, trigger: Trigger, branches: Sequence[str]) -> bool:
    if trigger.tag:  # A tag is on no branch, so such a job has to ask for tags as well.
        named_tags = Event.TAG in (job.block.events or ())
        return named_tags or (trigger.event == Event.MANUAL and not job.planned.publish)
    if trigger.event == Event.MANUAL and not job.planned.publish:
        return True
    if trigger.branch:
        return branch_matches(trigger.branch, branches)
    return not job.planned.publish


def _unwanted(pipeline: Pipeline, trigger: Trigger) -> dict[str, str]:
    """Why each job that is not asked for does not run, unless another job needs it."""

    def picked(names: Iterable[str]) -> set[str]:
        return {job for name in names for job in named(name, pipeline.planned)}

    every = pipeline.conventions.markers
    markers: dict[str, Marker] = {text: every[text] for text in trigger.markers if text in every}
    narrowing = [text for text, marker in markers.items() if marker.only is not None]
    chosen = picked(name for m in markers.values() for name in (*m.add, *(m.only or ())))
    asked = None if trigger.only is None else picked(trigger.only)
    reasons = {}
    for job in pipeline.jobs:
        name = job.planned.name
        if asked is not None and name not in asked:
            reasons[name] = "It was not asked for."
        elif name in chosen:
            continue
        elif narrowing and job.planned.skippable:
            reasons[name] = f"The marker {narrowing[0]} leaves it out."
        elif job.block.on_request and trigger.event in (Event.PULL_REQUEST, Event.MERGE_GROUP):
            reasons[name] = "It runs only when a marker asks for it."
        elif not _touched(job, trigger.changed_files, pipeline):
            reasons[name] = "None of its paths changed."
    return reasons


def _touched(job: PipelineJob, changed: Sequence[str] | None, pipeline: Pipeline) -> bool:
    paths, ignored = job.block.paths or ["*"], job.block.paths_ignore
    if changed is None or not (job.block.paths or ignored):
        return True
    matches, unwanted = path_matcher(paths), path_matcher(ignored)

    def wanted(path: str) -> bool:
        return may_match_within(paths, path) if path.endswith("/") else matches(path)

    return any(
        pipeline.is_gating(path) or (wanted(path) and not unwanted(path)) for path in changed
    )
