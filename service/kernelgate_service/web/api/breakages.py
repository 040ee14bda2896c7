"""Where each failure on a branch began, and which commit is to blame."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from pydantic import BaseModel
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.core.git.mirror import GitError, Mirror
from kernelgate_service.results.tables import Finding
from kernelgate_service.runs.rules import branch_state
from kernelgate_service.runs.states import RED, State, Verdict
from kernelgate_service.runs.tables import Job, Run
from kernelgate_service.verdicts.bisection.queries import Culprit, culprits
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.api.runs import JobState, RunHeading

_TESTS_NAMED = 3
_MOST_FOR_A_JOB = 10


class Breakage(BaseModel):
    """The failures of a job that began in one run, and are still there."""

    job: JobState  # Its latest failure.
    first_red: RunHeading
    # The last run without them. None: there is none among the runs that were searched.
    last_green: RunHeading | None
    culprit: Culprit | None  # What bisection found among the commits between those two.
    failures: int = 0  # 0 where the job failed as a whole, or its tests are private.
    tests: list[str] = []  # The first few.


def breakages(
    session: Session, viewer: Rights, run_ids: Sequence[int], latest: JobState
) -> Iterator[Breakage]:
    """A test is traced to the last run in which it was new, on whichever shard."""
    job = session.get_one(Job, latest.id)
    past = _past(session, run_ids, job)
    own = [each for each in past if each.name == job.name]
    green = max((each.run_id for each in own if branch_state(each) == State.PASSED), default=0)
    first = min(
        (each for each in own if each.run_id > green and each.state in RED), key=lambda j: j.id
    )
    by_id = {each.id: each for each in past}
    # A test that moved here from another shard may have failed since before this one last passed.
    since = [each.id for each in past if job.plan.shard or each.run_id > green]
    began: dict[int, list[str]] = {}
    for name, job_id in _when_new(session, job, since).items():
        began.setdefault(job_id or first.id, []).append(name)
    visible = viewer.can_see_details(job)
    for job_id, tests in sorted(began.items(), reverse=True)[:_MOST_FOR_A_JOB] or [(first.id, [])]:
        red = by_id[job_id].run_id
        good = green if job_id == first.id else _run_before(past, red)
        search = culprits(session, [job_id]).get(job_id) if visible else None
        # What was searched for may have been mended since.
        holds = search and (search.test in tests if search.test else not tests)
        yield Breakage(
            job=latest,
            first_red=RunHeading.model_validate(session.get(Run, red)),
            last_green=RunHeading.model_validate(session.get(Run, good)) if good else None,
            culprit=search if holds else None,
            failures=len(tests) * visible,
            tests=sorted(tests)[:_TESTS_NAMED] if visible else [],
        )


def _past(session: Session, run_ids: Sequence[int], job: Job) -> Sequence[Any]:
    """It and its shards, in those runs up to its own."""
    names = [shard.name for shard in job.shards()]
    query = select(Job.id, Job.run_id, Job.name, Job.state, Job.excused, Job.verdict)
    earlier = Job.run_id.in_([*(id_ for id_ in run_ids if id_ < job.run_id), job.run_id])
    return session.execute(query.where(earlier, Job.name.in_(names))).all()


def _when_new(session: Session, job: Job, job_ids: Sequence[int]) -> dict[str, int | None]:
    """For each test that makes `job` red, the latest of those jobs in which it was new."""
    lasting = Finding.verdict.in_((Verdict.NEW, Verdict.UPSTREAM, Verdict.PRE_EXISTING))
    failing = select(Finding.name).where(Finding.job_id == job.id, lasting)
    new = (
        select(Finding.name, func.max(Finding.job_id))
        .where(Finding.job_id.in_(job_ids), Finding.verdict.in_((Verdict.NEW, Verdict.UPSTREAM)))
        .group_by(Finding.name)
    )
    names = session.scalars(failing).all() if job.state == State.FAILED else []
    found = dict(session.execute(new).all()) if names else {}
    return {name: found.get(name) for name in names}


def _run_before(past: Sequence[Any], run_id: int) -> int:
    ran = (each.run_id for each in past if each.state in (State.PASSED, State.FAILED))
    return max((each for each in ran if each < run_id), default=0)


def describe_culprits(
    service: Service, viewer: Rights, repository: str, found: Sequence[Breakage]
) -> None:
    """Adds each one's title and author. It calls git, so hold no session."""
    for breakage in found:
        culprit = breakage.culprit
        origin = culprit and viewer.repository_named(culprit.upstream or repository)
        if culprit and culprit.commit and origin:
            try:
                author, title = _described(service.mirror(origin), culprit.commit)
            except GitError:  # The mirror has lost it; the commit's id still stands.
                continue
            breakage.culprit = replace(culprit, author=author, title=title)


@lru_cache(1000)
def _described(mirror: Mirror, commit: str) -> tuple[str, str]:
    shown = mirror.git("log", "-1", "--format=%an%n%s", "--end-of-options", commit, "--")
    author, _, title = shown.partition("\n")
    return author[:100], title[:300]
