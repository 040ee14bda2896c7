"""Pinning the inputs of the jobs that wait for them. Every job of a run gets the same pins."""

from collections import Counter

from sqlalchemy import func, select
from sqlalchemy.orm import Session, selectinload

from kernelgate_service.context import Service
from kernelgate_service.core.background import step_each
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.planned import Input
from kernelgate_service.runs.states import Cause, State, Verdict
from kernelgate_service.runs.tables import Job, Run
from kernelgate_service.upstreams import sharing
from kernelgate_service.upstreams.errors import NotAllowed, NotYet, Unpinned, Unreachable
from kernelgate_service.upstreams.resolving import resolve

_Outcome = Input | Unpinned
_WAITING = select(Job.run_id).filter_by(cause=Cause.INPUTS, state=State.WAITING).join(Job.run)


class Pinner:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._failed_fetches: Counter[tuple[int, str]] = Counter()  # By run and input.

    def due(self) -> dict[str, object]:
        """By repository, so that a slow upstream keeps only its own takers waiting."""
        newest = _WAITING.with_only_columns(Run.repository, func.max(Run.updated_at))
        with self._service.database.read() as session:
            return dict(session.execute(newest.group_by(Run.repository)).all())

    def pin_waiting(self, repository: str) -> bool:
        waiting = _WAITING.where(Run.repository == repository).distinct().order_by(Job.run_id)
        with self._service.database.read() as session:
            run_ids = session.scalars(waiting).all()
        return step_each(run_ids, self._pin_run)

    def _pin_run(self, run_id: int) -> bool:
        with self._service.database.read() as session:
            whole = selectinload(Run.jobs).joinedload(Job.run)
            run = session.get_one(Run, run_id, options=[whole])
        found: dict[str, _Outcome] = {
            pin.name: pin for job in run.jobs for pin in job.plan.inputs if pin.is_pinned
        }
        by_job: dict[int, list[_Outcome]] = {}
        for job in filter(_waits, run.jobs):
            for wanted in job.plan.inputs:
                if wanted.name not in found:
                    found[wanted.name] = self._resolved(job, wanted)
            by_job[job.id] = [
                _allowed(self._service, job, found[each.name]) for each in job.plan.inputs
            ]
        if all(_unchanged(job, by_job[job.id]) for job in run.jobs if job.id in by_job):
            return False
        moved = False
        with self._service.database.write() as session:
            run = lifecycle.lock_run(session, run_id)
            for job in run.jobs:
                if job.id in by_job and _waits(job):  # An earlier one's error may have blocked it.
                    moved |= _apply(session, job, by_job[job.id])
            lifecycle.advance(session, run)
        return moved

    def _resolved(self, job: Job, wanted: Input) -> _Outcome:
        service, failures, key = self._service, self._failed_fetches, (job.run_id, wanted.name)
        try:
            outcome: _Outcome = resolve(service, job, wanted)
        except Unreachable as error:
            failures[key] += 1
            if failures[key] <= service.settings.verdicts.infrastructure_retries:
                return NotYet(f"{error}. Trying again", wanted)
            outcome = error
        except Unpinned as error:
            outcome = error
        failures.pop(key, None)
        return outcome


def _waits(job: Job) -> bool:
    return (job.state, job.cause) == (State.WAITING, Cause.INPUTS)


def _allowed(service: Service, job: Job, outcome: _Outcome) -> _Outcome:
    try:
        if isinstance(outcome, Input):
            sharing.check_taker(service, job, outcome)
    except Unpinned as refusal:
        return refusal
    return outcome


def _unchanged(job: Job, outcomes: list[_Outcome]) -> bool:
    pairs = list(zip(job.plan.inputs, outcomes, strict=True))
    waits = [outcome.sentence(wanted) for wanted, outcome in pairs if isinstance(outcome, NotYet)]
    settled = all(isinstance(outcome, NotYet) or outcome == wanted for wanted, outcome in pairs)
    return settled and waits[:1] == [job.detail]


def _apply(session: Session, job: Job, outcomes: list[_Outcome]) -> bool:
    """False if the job still waits."""
    inputs, troubles = [], []
    for wanted, outcome in zip(job.plan.inputs, outcomes, strict=True):
        if isinstance(outcome, Input):
            inputs.append(outcome)
        else:
            inputs.append(outcome.partial if isinstance(outcome, NotYet) else wanted)
            troubles.append((outcome, outcome.sentence(wanted)))
    job.replan(job.plan.model_copy(update={"inputs": inputs}))
    if not troubles:
        return True
    trouble, job.detail = min(troubles, key=lambda each: isinstance(each[0], NotYet))
    if isinstance(trouble, NotYet):
        return False
    verdict = None if isinstance(trouble, NotAllowed) else Verdict.INFRASTRUCTURE
    lifecycle.settle(
        session, job, State.ERRORED, verdict=verdict, detail=job.detail, cause=Cause.INPUTS
    )
    return True
