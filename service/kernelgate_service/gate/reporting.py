"""Turning runs that changed into outbox entries, in the commit that clears their flag."""

import logging
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from sqlalchemy import select, update
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session, selectinload

from kernelgate_service.context import Service
from kernelgate_service.core import clock
from kernelgate_service.gate.rendering import JOB_PREFIX, SUMMARY, JobDetails, Report
from kernelgate_service.github import outbox
from kernelgate_service.github.outbox import Check, Urgency
from kernelgate_service.repositories.tables import PullRequest
from kernelgate_service.results import causes, kernels, queries
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.states import Event, State
from kernelgate_service.runs.tables import Job, Run
from kernelgate_service.scheduling.waits import Waits

_log = logging.getLogger(__name__)
_BATCH = 50
_RETRY_AFTER = timedelta(seconds=20)
_FAILURES_SHOWN = 15
_LOG_TAIL_BYTES = 3000
_LOG_TAIL_LINES = 25
_PARTIAL = (Event.SCHEDULE, Event.TAG)  # They may run only some jobs, so have no say on the rest.
_WORST_FIRST = ("failure", "pending", "success")
_JUDGED = (State.PASSED, State.FAILED, State.ERRORED)


@dataclass(frozen=True)
class _Writes:
    """What GitHub should show of a run."""

    checks: list[Check]
    comment: tuple[str, Urgency] | None


class Reporter:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._failed_at: dict[int, datetime] = {}  # By run. It keeps its flag, and is tried again.

    def report_changes(self) -> bool:
        service, lately = self._service, clock.now() - _RETRY_AFTER
        self._failed_at = {run: at for run, at in self._failed_at.items() if at > lately}
        due = select(Run.id).where(Run.unreported, Run.id.not_in(self._failed_at))
        with service.database.read() as session:
            ids = session.scalars(due.order_by(Run.updated_at).limit(_BATCH)).all()
        for run_id in ids:
            try:
                _report(service, run_id)
            except OperationalError:
                raise
            except Exception:  # One run that cannot be shown must not hold up the others.
                _log.exception("could not report run %d", run_id)
                self._failed_at[run_id] = clock.now()
                _report_bare_conclusion(service, run_id)
        return len(ids) == _BATCH


def _report_bare_conclusion(service: Service, run_id: int) -> None:
    """Or the check would stay as it was, which may be pending, or green."""
    with service.database.write() as session:
        run = _reporting_run(session, session.get_one(Run, run_id))
        if _is_gated(service, run) and run.event not in _PARTIAL:
            state = str(lifecycle.conclusion(run)).replace("pending", "in_progress")
            title = "kernelgate cannot show this run's details yet, and keeps trying."
            url = f"{service.public_url}/runs/{run.id}" if service.public_url else ""
            check = Check(SUMMARY, state, title, url=url, is_summary=True)
            outbox.checks(session, run.repository, run.sha, [check])


def _is_gated(service: Service, run: Run) -> bool:
    return bool(service.settings.github and service.settings.repository(run.repository))


def _report(service: Service, run_id: int) -> None:
    """Renders outside any lock. A run that changes meanwhile keeps its flag."""
    with service.database.snapshot() as session:
        whole = selectinload(Run.jobs).selectinload(Job.attempts)
        run = session.scalars(select(Run).filter_by(id=run_id).options(whole)).one()
        writes = _writes(service, session, run) if _is_gated(service, run) else _Writes([], None)
    with service.database.write() as session:
        unchanged = update(Run).filter_by(id=run.id, updated_at=run.updated_at)
        session.execute(unchanged.values(unreported=False))
        if writes.comment:
            body, urgency = writes.comment
            where = session, run.repository, int(run.pr_number or 0)
            outbox.comment(*where, "summary", body, urgency=urgency)
        outbox.checks(session, run.repository, run.sha, writes.checks)


def _writes(service: Service, session: Session, changed: Run) -> _Writes:
    own, comment = _rendered(service, session, changed), None
    if _pull_of(session, changed):
        busy = changed.state in (State.QUEUED, State.RUNNING)
        progress = busy and lifecycle.conclusion(changed) == "pending"
        comment = own.comment(), Urgency.PROGRESS if progress else Urgency.RESULT
    reporting_run = _reporting_run(session, changed)
    report = own if reporting_run is changed else _rendered(service, session, reporting_run)
    shown, waits = outbox.checks_on(session, changed.repository, changed.sha), Waits(session)
    queued = {JOB_PREFIX + job.name: job for job in reporting_run.jobs if job.state == State.QUEUED}
    checks = [
        _with_wait(waits, check, queued[check.name], shown.get(check.name))
        if check.name in queued
        else check
        for check in report.job_checks()
    ]
    if reporting_run.event not in _PARTIAL:
        checks.append(report.summary_check())
        leftovers = shown.keys() - {check.name for check in checks}
        checks += [
            Check(name, "skipped", "The latest run does not need this.") for name in leftovers
        ]
    news = [check for check in checks if check.is_summary or shown.get(check.name) != check]
    return _Writes(news, comment)


def _with_wait(waits: Waits, check: Check, job: Job, shown: Check | None) -> Check:
    """Estimated once for each attempt, since every new estimate would cost a request."""
    if job.detail:
        return check
    if shown and replace(shown, title=check.title) == check:
        return shown
    wait = waits.estimate(job.pool, job.attempts[-1])
    if not wait.seconds:
        return check
    start = clock.now() + timedelta(seconds=wait.seconds)
    return replace(check, title=f"{check.title}: {wait.ahead} ahead, to start about {start:%R} UTC")


def _pull_of(session: Session, run: Run) -> PullRequest | None:
    """The pull request whose current run this is."""
    pull = session.get(PullRequest, (run.repository, run.pr_number)) if run.pr_number else None
    return pull if pull and pull.run_id == run.id else None


def _reporting_run(session: Session, run: Run) -> Run:
    """GitHub keeps checks by commit, and several runs may share one.

    Open pull requests come first, and of those the worst: a commit must not borrow a green check
    from another base. Otherwise the latest run reports.
    """
    gating = session.scalars(
        select(Run)
        .join(PullRequest, PullRequest.run_id == Run.id)
        .where(Run.repository == run.repository, Run.sha == run.sha, PullRequest.state == "open")
        .order_by(Run.id.desc())
    ).all()
    if gating:
        return min(gating, key=lambda each: _WORST_FIRST.index(lifecycle.conclusion(each)))
    if run.event in _PARTIAL:
        return run
    latest = (
        select(Run)
        .filter_by(repository=run.repository, sha=run.sha)
        .where(Run.event.in_((Event.PULL_REQUEST, Event.MERGE_GROUP, Event.PUSH)))
        .order_by(Run.id.desc())
        .limit(1)
    )
    return session.scalar(latest) or run


def _rendered(service: Service, session: Session, run: Run) -> Report:
    judged = [job for job in run.jobs if job.state in _JUDGED and not job.private]
    tests = queries.counts(session, [job.id for job in judged])
    notes = queries.notes_of(session, [job.id for job in judged])
    unsharded = {job.plan.unsharded_name: job for job in judged}
    covered = {name: kernels.of_job(session, job) for name, job in unsharded.items()}
    details = {}
    for job in judged:
        its = covered[job.plan.unsharded_name]
        known = JobDetails(tests=tests.get(job.id, {}), notes=notes[job.id], kernels=its)
        details[job.name] = _with_failures(service, session, job, known)
    pull = _pull_of(session, run)
    return Report(run, details, pull.notes if pull else (), service.public_url)


def _with_failures(service: Service, session: Session, job: Job, known: JobDetails) -> JobDetails:
    if job.state == State.PASSED and not job.verdict:
        return known
    failures = causes.of_job(session, job, _FAILURES_SHOWN)
    tail = ""
    if job.state != State.PASSED and job.attempts and not failures:
        text = service.logs.tail(job.attempts[-1].id, _LOG_TAIL_BYTES)
        tail = "\n".join(text.splitlines()[-_LOG_TAIL_LINES:]).strip()
    verdicts = queries.failure_counts(session, job)
    return replace(known, causes=failures, verdicts=verdicts, log_tail=tail)
