"""Finding a job that, through other pipelines' builds, is its own input."""

from contextlib import suppress

from kernelgate_service.context import Service
from kernelgate_service.pipelines.errors import PipelineError
from kernelgate_service.pipelines.loading import load_pipeline
from kernelgate_service.runs.planned import Input
from kernelgate_service.upstreams import commits
from kernelgate_service.upstreams.errors import NotAllowed, Unpinned, Unreachable

_MOST_VISITED = 100
_Build = tuple[str, str, str]  # A repository, a ref and a job.


def refuse_cycle(service: Service, wanted: Input, taker: _Build) -> None:
    """Source is never part of a cycle, so two repositories may each test the other."""
    seen: set[_Build] = set()

    def visit(path: list[_Build], further: Input) -> None:
        listed = service.settings.repository(further.origin)
        if not (listed and further.job) or len(seen) > _MOST_VISITED:
            return
        spelt = further.model_copy(update={"repository": listed.name})
        with suppress(Unreachable):
            build = listed.name, commits.followed_ref(service, spelt), further.job
            if build in path:
                cycle = [*path[path.index(build) :], build]
                shown = " -> ".join(f"{job} of {repository}" for repository, _, job in cycle)
                raise NotAllowed(f"is part of a cycle of inputs: {shown}")
            if build not in seen:
                seen.add(build)
                for each in _inputs_of(service, build):
                    visit([*path, build], each)

    visit([taker], wanted)


def _inputs_of(service: Service, build: _Build) -> list[Input]:
    """A stored build is of use even while its pipeline cannot be read."""
    repository, ref, job = build
    try:
        with commits.fetching(repository):
            commit = commits.fetch_ref(service, repository, ref)[0]
            jobs = load_pipeline(service.mirror(repository), commit).planned
    except (Unpinned, PipelineError):
        return []
    return next((each.inputs for each in jobs if each.name == job), [])
