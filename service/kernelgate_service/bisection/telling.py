"""Saying what a search found: on the job's check, and on the culprit's pull request."""

import re

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from kernelgate_service.bisection.search import Found
from kernelgate_service.bisection.tables import Bisection
from kernelgate_service.context import Service
from kernelgate_service.github import markup, outbox
from kernelgate_service.github.tables import PullRequest
from kernelgate_service.results.tables import Note
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.tables import Job
from kernelgate_service.verdicts.prose import some

# As GitHub words a merge commit, and a squashed one.
_NUMBER = re.compile(r"^Merge pull request #(\d{1,9}) |\(#(\d{1,9})\)$")


def number_in_subject(service: Service, repository: str, commit: str) -> int | None:
    found = _NUMBER.search(service.mirror(repository).git("log", "-1", "--format=%s", commit, "--"))
    return int(found[1] or found[2]) if found else None


def tell(
    service: Service,
    session: Session,
    job: Job,
    search: Bisection,
    outcome: Found | str,
    pr_hint: int | None,
) -> None:
    if isinstance(outcome, str) or not outcome.reproducible:
        why = outcome if isinstance(outcome, str) else "the failure did not come back"
        search.state, search.text = "inconclusive", f"Bisection stopped: {why}."
    elif not outcome.suspects:
        search.state, search.text = "outside", _outside(job, search)
    elif len(outcome.suspects) > 1:
        listed = some([commit[:7] for commit in outcome.suspects])
        search.state = "inconclusive"
        search.text = f"The first bad commit is one of {listed}, which cannot all be tested."
    else:
        search.state, search.culprit = "found", outcome.suspects[0]
        merged = select(PullRequest.number).filter_by(
            repository=job.run.repository, merge_commit=search.culprit, state="merged"
        )
        search.pr_number = session.scalar(merged.limit(1)) or pr_hint
        source = f", from pull request {search.pr_number}" if search.pr_number else ""
        search.text = f"The first bad commit is {search.culprit[:7]}{source}."
        _comment(service, session, job, search)
    last = session.scalar(select(func.max(Note.number)).where(Note.job_id == job.id))
    session.add(Note(job_id=job.id, number=(last or 0) + 1, text=search.text))
    lifecycle.advance(session, job.run)


def _outside(job: Job, search: Bisection) -> str:
    good = search.good[:7]
    same = search.good == job.run.sha
    why = f"{good} passed before and fails now" if same else f"{good}, which passed, now fails too"
    if search.version_changes:
        return f"No commit is to blame: {why}. Since then, {some(search.version_changes)}."
    return f"No commit is to blame: {why}. Something outside the repository changed."


def _comment(service: Service, session: Session, job: Job, search: Bisection) -> None:
    if search.pr_number is None:
        return
    run, what = job.run, markup.code(job.name)
    if search.test and not job.private:
        what = f"{markup.code(search.test)} in {what}"
    body = (
        f"Bisection points at this pull request. On {markup.code(run.branch)}, {what} fails from "
        f"{search.culprit} on, and did not at the commit before.\n\n"
        f"[The failure, and how to reproduce it]({service.public_url}/jobs/{job.id})"
    )
    key = f"bisection:{markup.digest(search.culprit, job.name)}"
    outbox.comment(session, run.repository, search.pr_number, key, body, once=True)
