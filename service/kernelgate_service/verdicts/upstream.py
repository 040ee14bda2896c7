"""What a job's upstream inputs have to do with its failure."""

from collections.abc import Mapping, Sequence

from sqlalchemy import select

from kernelgate_service.results.storing import environment
from kernelgate_service.runs.planned import Input
from kernelgate_service.runs.states import BRANCH_EVENTS, Verdict
from kernelgate_service.runs.tables import Attempt, Job, Run
from kernelgate_service.verdicts import completeness
from kernelgate_service.verdicts.bisection.tables import Bisection
from kernelgate_service.verdicts.evidence import Evidence
from kernelgate_service.verdicts.facts import Decision, Facts, Need

Move = tuple[Input, Input]


def moves(before: Sequence[Input], after: Sequence[Input]) -> list[Move]:
    return [
        (old, new)
        for new in after
        for old in before
        if old.same_source(new) and (old.pinned, old.attempt_id) != (new.pinned, new.attempt_id)
    ]


def told(old: Input, new: Input) -> str:
    what = f"the input {new.name} ({new.origin})"
    if old.pinned == new.pinned:
        return f"{what} was built again at {new.short}"
    return f"{what} went from {old.short} to {new.short}"


def fault(evidence: Evidence) -> Verdict:
    """The verdict on a new failure: `upstream` on a branch where nothing else has changed."""
    if evidence.job.inputs_key and evidence.against == "previous" and (before := evidence.before):
        same = before.job.run.sha == evidence.run.sha and _same_machine(before, evidence)
        if same and moves(before.job.plan.inputs, evidence.job.plan.inputs):
            return Verdict.UPSTREAM
    return Verdict.NEW


def _same_machine(before: Attempt, evidence: Evidence) -> bool:
    return any(environment(before) == environment(attempt) for attempt in evidence.attempts)


def not_flakes(
    evidence: Evidence, outcomes: Mapping[str, Decision | Need], facts: Mapping[str, Facts]
) -> dict[str, Decision]:
    """Tests that were steady until an upstream moved, and now fail again and again."""
    if not outcomes or fault(evidence) != Verdict.UPSTREAM:
        return {}
    return {
        name: Decision(Verdict.NEW, f"{outcome.evidence} It was steady before.", outcome.run_id)
        for name, outcome in outcomes.items()
        if isinstance(outcome, Decision) and outcome.verdict == Verdict.FLAKY
        if not (facts[name].known or facts[name].quarantined)
        and not any(trial.failure for trial in facts[name].base)
        and sum(bool(trial.failure) for trial in facts[name].head) > 1
    }


def must_ask_base(evidence: Evidence) -> bool:
    """A broken build is the change's own only if the base builds with the same inputs."""
    if not evidence.job.inputs_key or evidence.against != "base" or evidence.inquiry:
        return False
    return completeness.job_on_base(evidence) is None


def account(evidence: Evidence, verdict: Verdict | None) -> str | None:
    """A sentence on the inputs that have moved, where they may be why the job failed."""
    on_branch = evidence.against == "previous"
    if not evidence.job.inputs_key or verdict in (None, Verdict.FLAKY, Verdict.INFRASTRUCTURE):
        return None
    if not (on_branch or verdict == Verdict.PRE_EXISTING):
        return None
    before = evidence.last_pass if verdict == Verdict.PRE_EXISTING else evidence.before
    moved = moves(before.job.plan.inputs, evidence.job.plan.inputs) if before else []
    if not (before and moved):
        return None
    changes = ", and ".join(told(*move) for move in moved[:5])
    if verdict == Verdict.UPSTREAM:
        return f"Only upstream has moved since run {before.run_id}: {changes}."
    if verdict == Verdict.NEW:
        return f"Upstream has moved too since run {before.run_id}: {changes}."
    since = f"Since it last passed on {evidence.run.branch}, in run {before.run_id}, {changes}."
    return " ".join(filter(None, [since, _found_since(evidence, before)]))


def _found_since(evidence: Evidence, last_pass: Attempt) -> str | None:
    run = evidence.run
    return evidence.session.scalar(
        select(Bisection.text)
        .join(Job, Job.id == Bisection.job_id)
        .join(Job.run)
        .where(Run.repository == run.repository, Run.branch == run.branch)
        .where(Run.event.in_(BRANCH_EVENTS), Run.id > last_pass.run_id)
        .where(Job.name == evidence.job.name, Bisection.upstream.is_not(None))
        .order_by(Run.id.desc())
        .limit(1)
    )
