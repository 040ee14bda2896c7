"""Turning runs that changed into outbox entries, in the commit that clears their flag."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from sqlalchemy import bindparam, exists, func, select, update
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session, selectinload

from kernelgate_service.context import Service
from kernelgate_service.core import clock
from kernelgate_service.core.database.base import table_of
from kernelgate_service.gate import delays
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
_JOBS_A_WRITE = 100  # Small runs share a transaction, which stays brief.
_RETRY_AFTER = timedelta(seconds=20)
_FAILURES_SHOWN = 15
_LOG_TAIL_BYTES = 3000
_LOG_TAIL_LINES = 25
_PARTIAL = (Event.SCHEDULE, Event.TAG)  # They may run only some jobs, so have no say on the rest.
_WORST_FIRST = ("failure", "pending", "success")
_JUDGED = (State.PASSED, State.FAILED, State.ERRORED)

_DUE = (
    select(Run.id, Run.repository, select(func.count()).where(Job.run_id == Run.id).label("jobs"))
    .where(Run.unreported, Run.id.not_in(bindparam("failed")))
    .order_by(Run.updated_at)
    .limit(_BATCH)
)
_THESE = Run.id.in_(bindparam("ids"))
_WHOLE = (
    select(Run)
    .where(_THESE)
    .order_by(Run.updated_at)
    .options(selectinload(Run.jobs).selectinload(Job.attempts))
)
# One that is locked is being changed, and waiting for it with others in hand could deadlock.
_LOCK_THE_FREE = (
    select(Run.id, Run.updated_at).where(_THESE).with_for_update(key_share=True, skip_locked=True)
)
_REPORTED = update(table_of(Run)).where(_THESE).values(unreported=False)
_GATES = exists().where(
    PullRequest.repository == Run.repository,
    PullRequest.number == Run.pr_number,
    PullRequest.run_id == Run.id,
    PullRequest.state == "open",
)
_ON_COMMITS = (
    select(Run, _GATES)
    .where(Run.sha.in_(bindparam("shas")))
    .where(Run.event.in_((Event.PULL_REQUEST, Event.MERGE_GROUP, Event.PUSH)))
)


class Reporter:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._failed_at: dict[int, datetime] = {}  # By run. It keeps its flag, and is tried again.

    def report_changes(self) -> bool:
        lately = clock.now() - _RETRY_AFTER
        self._failed_at = {run: at for run, at in self._failed_at.items() if at > lately}
        due = self._service.database.execute(_DUE, {"failed": [*self._failed_at]})
        for repository, ids in _batches(due):
            self._report(repository, ids)
        return len(due) == _BATCH

    def _report(self, repository: str, ids: list[int]) -> None:
        try:
            _report(self._service, repository, ids)
        except OperationalError:
            raise
        except Exception:  # One run that cannot be shown must not hold up the others.
            if len(ids) > 1:
                for run_id in ids:
                    self._report(repository, [run_id])
                return
            _log.exception("could not report run %d", ids[0])
            self._failed_at[ids[0]] = clock.now()
            _report_bare_conclusion(self._service, ids[0])


def _batches(due: Iterable[tuple[int, str, int]]) -> list[tuple[str, list[int]]]:
    batches: defaultdict[tuple[str, int], list[int]] = defaultdict(list)
    so_far = 0
    for run_id, repository, jobs in due:
        batches[repository, so_far // _JOBS_A_WRITE].append(run_id)
        so_far += jobs
    return [(repository, ids) for (repository, _), ids in batches.items()]


def _report_bare_conclusion(service: Service, run_id: int) -> None:
    """Or the check would stay as it was, which may be pending, or green."""
    with service.database.write() as session:
        run = session.get_one(Run, run_id)
        run = _reporting_run(run, _on_commits(session, run.repository, [run.sha]))
        if _is_gated(service, run.repository) and run.event not in _PARTIAL:
            state = str(lifecycle.conclusion(run)).replace("pending", "in_progress")
            title = "kernelgate cannot show this run's details yet, and keeps trying."
            url = f"{service.public_url}/runs/{run.id}" if service.public_url else ""
            check = Check(SUMMARY, state, title, url=url, is_summary=True)
            outbox.checks(session, run.repository, [(run.sha, check)])


def _is_gated(service: Service, repository: str) -> bool:
    return bool(service.settings.github and service.settings.repository(repository))


def _report(service: Service, repository: str, ids: list[int]) -> None:
    """Renders outside any lock. A run that changes meanwhile keeps its flag."""
    with service.database.snapshot() as session:
        runs = session.scalars(_WHOLE, {"ids": ids}).all()
        writes = _Writes(service, session, repository, runs)
        for run in runs if _is_gated(service, repository) else ():
            writes.add(run)
    rendered = {(run.id, run.updated_at) for run in runs}
    with service.database.write() as session:
        free = session.execute(_LOCK_THE_FREE, {"ids": ids})
        unchanged = [run_id for run_id, at in free if (run_id, at) in rendered]
        session.execute(_REPORTED, {"ids": unchanged})
        for number, body, urgency in writes.comments:
            outbox.comment(session, repository, number, "summary", body, urgency=urgency)
        outbox.checks(session, repository, writes.checks)


class _Writes:
    """What GitHub should show of some runs of one repository. What they share is read once."""

    def __init__(
        self, service: Service, session: Session, repository: str, runs: Sequence[Run]
    ) -> None:
        self.checks: list[tuple[str, Check]] = []  # Each with its commit.
        self.comments: list[tuple[int, str, Urgency]] = []
        shas = [run.sha for run in runs]
        self._service, self._session, self._waits = service, session, Waits(session)
        self._shown = outbox.checks_on(session, repository, shas)
        self._on_commits = _on_commits(session, repository, shas)
        self._delays = delays.by_subject(session)

    def add(self, changed: Run) -> None:
        service, session, shown = self._service, self._session, self._shown[changed.sha]
        report = _rendered(service, session, changed)
        if pull := _pull_of(session, changed):
            busy = changed.state in (State.QUEUED, State.RUNNING)
            progress = busy and lifecycle.conclusion(changed) == "pending"
            urgency = Urgency.PROGRESS if progress else Urgency.RESULT
            self.comments.append((pull.number, report.comment(), urgency))
        if (run := _reporting_run(changed, self._on_commits)) is not changed:
            report = _rendered(service, session, run)
        queued = {JOB_PREFIX + job.name: job for job in run.jobs if job.state == State.QUEUED}
        checks = [
            _with_wait(self._waits, check, queued[check.name], shown.get(check.name))
            if check.name in queued
            else check
            for check in report.job_checks()
        ]
        if run.event not in _PARTIAL:
            delay = self._delays.get(f"{run.repository.lower()}#{run.pr_number}")
            summary = report.summary_check()
            checks.append(delay.shown_on(summary) if delay and _pull_of(session, run) else summary)
            leftovers = shown.keys() - {check.name for check in checks}
            checks += [
                Check(name, "skipped", "The latest run does not need this.") for name in leftovers
            ]
        for check in checks:
            if check.is_summary or shown.get(check.name) != check:
                shown[check.name] = check
                self.checks.append((changed.sha, check))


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


def _on_commits(session: Session, repository: str, shas: list[str]) -> list[tuple[Run, bool]]:
    """Their whole runs, newest first, each with whether it gates an open pull request."""
    # Sifted here, so that no database prefers the index by repository to that by commit.
    rows = session.execute(_ON_COMMITS, {"shas": shas})
    found = [(run, gates) for run, gates in rows if run.repository == repository]
    return sorted(found, key=lambda each: -each[0].id)


def _reporting_run(run: Run, on_commits: Sequence[tuple[Run, bool]]) -> Run:
    """GitHub keeps checks by commit, and several runs may share one.

    Open pull requests come first, and of those the worst: a commit must not borrow a green check
    from another base. Otherwise the latest run reports.
    """
    sharing = [(each, gates) for each, gates in on_commits if each.sha == run.sha]
    if gating := [each for each, gates in sharing if gates]:
        return min(gating, key=lambda each: _WORST_FIRST.index(lifecycle.conclusion(each)))
    return sharing[0][0] if sharing and run.event not in _PARTIAL else run


def _rendered(service: Service, session: Session, run: Run) -> Report:
    judged = [job for job in run.jobs if job.state in _JUDGED and not job.private]
    ids = [job.id for job in judged]
    tests, notes = (
        (queries.counts(session, ids), queries.notes_of(session, ids)) if ids else ({}, {})
    )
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
