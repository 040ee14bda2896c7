"""Deciding that a branch's failure calls for a search, and between which commits."""

from collections.abc import Mapping

from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_service.core.database.signals import announce
from kernelgate_service.runs.states import BRANCH_EVENTS, State
from kernelgate_service.runs.tables import Attempt, Job, Run
from kernelgate_service.verdicts.bisection.search import Probe
from kernelgate_service.verdicts.bisection.tables import TOPIC, Bisection
from kernelgate_service.verdicts.evidence import Evidence
from kernelgate_service.verdicts.facts import Facts, Policy
from kernelgate_service.verdicts.rules import streak
from kernelgate_service.verdicts.upstream import moves

_RUNS_BACK = 15


def open_search(evidence: Evidence, new: Mapping[str, Facts]) -> None:
    """`new` are the job's new failures. With none, the job itself has newly failed."""
    session, job = evidence.session, evidence.job
    if session.get(Bisection, job.id):
        return
    search = Bisection(job_id=job.id, signature="", in_full_suite=True, streak=1)
    if new:
        # One that comes and goes needs a search for its rate.
        steady = [n for n, f in new.items() if all(t.failure for t in f.head if t.in_full_suite)]
        name = min(steady, key=lambda name: (bool(new[name].known), name), default=None)
        if name is None or evidence.previous is None:
            return
        failures = [trial.failure for trial in new[name].head if trial.failure]
        search.test, search.signature = name, failures[0].loose
        search.in_full_suite = len(failures) < len(new[name].head)
        search.streak = streak(new[name], Policy())
    else:
        failures = []
    if (before := evidence.before) is None:
        return
    if moves(before.job.plan.inputs, job.plan.inputs):
        search.good_inputs = before.job.spec["inputs"]
    search.good = before.job.run.sha
    search.probes = {job.run.sha: Probe.FAILED * max(1, len(failures))}
    search.version_changes = version_changes(before, evidence.attempts[0])
    session.add(search)
    announce(session, TOPIC)


def open_rate_search(evidence: Evidence, failed: Mapping[str, Facts]) -> None:
    """For a test that comes and goes, and did so less often before."""
    session, job = evidence.session, evidence.job
    for name, facts in sorted(failed.items()):
        if not _may_have_risen(facts) or session.get(Bisection, job.id) is not None:
            continue
        before = further_back(session, job, (facts.known and facts.known.risen_in) or job.run_id)
        if before is None or _was_searched(session, job, name, before.run_id):
            continue
        failures = [trial for trial in facts.head if trial.failure]
        together = all(trial.in_full_suite for trial in failures) and len(failures) > 1
        # The first failure is why anyone is looking, so it says nothing about a rate.
        trials = [trial for trial in facts.head[1:] if trial.in_full_suite or not together]
        search = Bisection(
            job_id=job.id,
            test=name,
            signature=next(trial.failure.loose for trial in failures if trial.failure),
            in_full_suite=together,
            intermittent=True,
            streak=1,
            good=before.run.sha,
            probes={
                job.run.sha: "".join(Probe.FAILED if t.failure else Probe.PASSED for t in trials)
            },
            version_changes=version_changes(before.attempts[0], evidence.attempts[0]),
        )
        if moves(before.plan.inputs, job.plan.inputs):
            search.good_inputs = before.spec["inputs"]
        session.add(search)
        announce(session, TOPIC)


def _may_have_risen(facts: Facts) -> bool:
    failures = sum(bool(trial.failure) for trial in facts.head)
    if facts.disabled or failures == len(facts.head):
        return False
    known = facts.known
    return bool(known and known.risen_in) or (failures > 1 and (not known or known.sightings < 3))


def further_back(session: Session, job: Job, run_id: int) -> Job | None:
    """The job in a branch run well before `run_id`, since the last few may have been lucky."""
    run = job.run
    query = (
        select(Job)
        .join(Job.run)
        .where(Run.repository == run.repository, Run.branch == run.branch, Run.id < run_id)
        .where(Run.event.in_(BRANCH_EVENTS), Run.sha != run.sha, Job.name == job.name)
        .where(Job.state.in_((State.PASSED, State.FAILED)))
        .order_by(Run.id.desc())
        .limit(_RUNS_BACK)
    )
    return next((each for each in reversed(session.scalars(query).all()) if each.attempts), None)


def _was_searched(session: Session, job: Job, name: str, since_run_id: int) -> bool:
    query = (
        select(Bisection.job_id)
        .join(Job, Job.id == Bisection.job_id)
        .join(Job.run)
        .where(Bisection.test == name, Job.pool == job.pool, Run.id > since_run_id)
        .where(Run.repository == job.run.repository, Run.branch == job.run.branch)
    )
    return session.scalar(query.limit(1)) is not None


def version_changes(before: Attempt, after: Attempt) -> list[str]:
    old, new = ({"device": each.device_model, **each.versions} for each in (before, after))
    return [
        f"{key} went from {old.get(key) or 'none'} to {new.get(key) or 'none'}"
        for key in sorted(old.keys() | new.keys())
        if old.get(key) != new.get(key)
    ]
