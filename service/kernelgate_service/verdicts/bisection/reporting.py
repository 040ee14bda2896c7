"""Saying what a search found: on the job's check, and on the culprit's pull request."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.core.tables import Repository
from kernelgate_service.github import markup, outbox
from kernelgate_service.repositories.tables import PullRequest
from kernelgate_service.results.tables import Finding, Note
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.planned import Input
from kernelgate_service.runs.states import Verdict
from kernelgate_service.runs.tables import Job
from kernelgate_service.verdicts.bisection.route import Point
from kernelgate_service.verdicts.bisection.search import Probe
from kernelgate_service.verdicts.bisection.tables import Bisection
from kernelgate_service.verdicts.prose import some
from kernelgate_service.verdicts.upstream import told

# As GitHub words a merge commit, and a squashed one.
_NUMBER = re.compile(r"^Merge pull request #(\d{1,9}) |\(#(\d{1,9})\)$")


@dataclass(frozen=True)
class Ending:
    suspects: Sequence[Point] = ()  # With none, no change is to blame.
    stopped: str | None = None  # Why the search could not go on.
    pr_hint: int | None = None
    rates: str = ""  # How the probes on the two sides of the culprit went.


def ending(service: Service, job: Job, suspects: Sequence[Point]) -> Ending:
    """It calls git, so hold no write session."""
    if len(suspects) != 1 or (suspects[0].moved and suspects[0].moved.package):
        return Ending(suspects)
    repository, commit = _commit_of(job, suspects[0])
    found = _NUMBER.search(service.mirror(repository).git("log", "-1", "--format=%s", commit, "--"))
    return Ending(suspects, pr_hint=int(found[1] or found[2]) if found else None)


def with_rates(end: Ending, labels: Sequence[str], probes: Mapping[str, str]) -> Ending:
    def tally(side: Sequence[str]) -> str:
        outcomes = "".join(probes.get(label, "") for label in side)
        failed = outcomes.count(Probe.FAILED)
        return f"{failed} of {failed + outcomes.count(Probe.PASSED)}"

    first = labels.index(end.suspects[0].label) if end.suspects else 0
    after, before = tally(labels[first:]), tally(labels[:first])
    return replace(end, rates=f"failed {after} runs from there on, and {before} before")


def _commit_of(job: Job, point: Point) -> tuple[str, str]:
    if point.moved:
        return point.moved.origin, point.moved.pinned or ""
    return job.run.repository, point.commit


def report(service: Service, session: Session, job: Job, search: Bisection, end: Ending) -> None:
    if end.stopped:
        search.state, search.text = "inconclusive", f"Bisection stopped: {end.stopped}."
    elif not end.suspects:
        search.state, search.text = "outside", _outside(job, search)
    elif len(end.suspects) > 1:
        listed = some([point.short for point in end.suspects])
        search.state = "inconclusive"
        search.text = f"The first bad commit is one of {listed}, which cannot all be tested."
    else:
        _name_culprit(service, session, job, search, end)
    last = session.scalar(select(func.max(Note.number)).where(Note.job_id == job.id))
    session.add(Note(job_id=job.id, number=(last or 0) + 1, text=search.text))
    lifecycle.advance(session, job.run)


def _name_culprit(
    service: Service, session: Session, job: Job, search: Bisection, end: Ending
) -> None:
    (point,) = end.suspects
    repository, search.culprit = _commit_of(job, point)
    search.state = "found"
    if point.moved:
        _blame_upstream(session, job, search, point.moved)
    if point.moved and point.leapt_from:
        search.text = f"It fails since {told(point.leapt_from, point.moved)}."
        return
    if point.moved and point.moved.package:
        search.text = f"The first bad version is {point.short}."
        return
    merged = select(PullRequest.number).filter_by(
        repository=repository, merge_commit=search.culprit, state="merged"
    )
    number = session.scalar(merged.limit(1)) or end.pr_hint
    search.pr_number = None if point.moved else number
    source = f", from {'its ' * bool(point.moved)}pull request {number}" if number else ""
    search.text = f"The first bad commit is {point.short}{source}."
    if search.intermittent:
        search.text += f" {search.test} {end.rates}."
    if number and (not point.moved or _is_public(session, job)):
        _comment(service, session, job, search, end, repository, number)


def _blame_upstream(session: Session, job: Job, search: Bisection, pin: Input) -> None:
    """Where the repository moved as well, the failure has been `new` until now."""
    search.upstream = pin.origin
    new = Finding.job_id == job.id, Finding.verdict == Verdict.NEW
    searched = update(Finding).where(*new, Finding.name == search.test)  # The others may differ.
    session.execute(searched.values(verdict=Verdict.UPSTREAM))
    if job.verdict == Verdict.NEW and not session.scalar(select(func.count()).where(*new)):
        job.verdict = Verdict.UPSTREAM


def _is_public(session: Session, job: Job) -> bool:
    known = session.get(Repository, job.run.repository)
    return known is not None and not known.private and not job.private


def _outside(job: Job, search: Bisection) -> str:
    good = search.good[:7]
    same = search.good == job.run.sha and not search.good_inputs
    why = f"{good} passed before and fails now" if same else f"{good}, which passed, now fails too"
    if search.intermittent:
        why = f"{search.test} fails no more often now than at {good}"
    if search.good_inputs:
        why += ", with the inputs that it had then"
    if search.version_changes:
        return f"No commit is to blame: {why}. Since then, {some(search.version_changes)}."
    outside = "" if search.intermittent else " Something outside the repository changed."
    return f"No commit is to blame: {why}.{outside}"


def _comment(
    service: Service,
    session: Session,
    job: Job,
    search: Bisection,
    end: Ending,
    repository: str,
    number: int,
) -> None:
    run, what = job.run, markup.code(job.name)
    if search.test and not job.private:
        what = f"{markup.code(search.test)} in {what}"
    where = markup.code(run.branch)
    if repository != run.repository:
        where += f" of {markup.code(run.repository)}"
    how = f"fails from {search.culprit} on, and did not at the commit before"
    if search.intermittent:
        how = f"fails more often since {search.culprit}: it {end.rates}"
    body = (
        f"Bisection points at this pull request. On {where}, {what} {how}.\n\n"
        f"[The failure, and how to reproduce it]({service.public_url}/jobs/{job.id})"
    )
    whose = f"{run.repository} {job.name}" if search.upstream else job.name
    key = f"bisection:{markup.digest(search.culprit, whose)}"
    outbox.comment(session, repository, number, key, body, once=True)
