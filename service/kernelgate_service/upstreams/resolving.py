"""From one input as it is declared to its pin."""

from sqlalchemy import select

from kernelgate_service.context import Service
from kernelgate_service.repositories.tables import PullRequest
from kernelgate_service.runs.planned import Dependency, Input
from kernelgate_service.runs.tables import Job, Run
from kernelgate_service.upstreams import builds, commits, cycles, packages, sharing
from kernelgate_service.upstreams.errors import Missing, NotAllowed


def resolve(service: Service, job: Job, wanted: Input) -> Input:
    """Raises Unpinned. `job` is the first of its run to take the input."""
    run = job.run
    if wanted.package:
        return wanted.at(packages.newest(service.settings, wanted))
    wanted = sharing.open_upstream(service, wanted, run.repository)
    ref = commits.followed_ref(service, wanted)
    unmerged, merged = _depended_on(service, run, wanted, ref)
    if wanted.job is None:
        return commits.pin_source(service, wanted, unmerged)
    if wanted.pinned or commits.is_commit_id(ref):
        return builds.at_commit(service, wanted.at(wanted.pinned or ref), ref, run)
    if not wanted.pulls:  # Else it has been waiting for their build, and was checked then.
        cycles.refuse_cycle(service, wanted, (run.repository, run.branch, job.name))
    if unmerged and (built := builds.of_pulls(service, wanted, unmerged)):
        return built
    green = builds.latest_green(service, wanted.at(None), ref)
    if behind := [pull for pull in merged if builds.lacks(service, green, pull)]:
        try:
            return builds.of_pulls(service, wanted, behind) or green
        except NotAllowed:
            raise Missing(f"has no green build with #{behind[0].number} in it yet") from None
    return green


def _depended_on(
    service: Service, run: Run, wanted: Input, ref: str
) -> tuple[list[Dependency], list[Dependency]]:
    """The run's dependencies that change this input: those yet to merge, and the others."""
    pulls = [pull for pull in run.depends_on or () if pull.repository == wanted.repository]
    if not pulls or wanted.repository == run.repository:
        return [], []
    with service.database.read() as session:
        done = select(PullRequest.number).filter_by(repository=wanted.repository, state="merged")
        merged = set(session.scalars(done.where(PullRequest.number.in_(p.number for p in pulls))))
    siblings = {
        commits.followed_ref(service, each.model_copy(update={"repository": wanted.repository}))
        for job in run.jobs
        for each in job.plan.inputs
        if each.origin.lower() == wanted.origin.lower()
    }
    for pull in pulls:
        if pull.base not in siblings and pull.number not in merged:
            raise NotAllowed(f"follows {ref}, but #{pull.number} is for {pull.base}")
    pulls = [pull for pull in pulls if pull.base == ref]
    return [p for p in pulls if p.number not in merged], [p for p in pulls if p.number in merged]
