"""What a change does to the kernels that its device registers."""

from dataclasses import dataclass, field

from sqlalchemy import select

from kernelgate_service.core.database.engine import writing
from kernelgate_service.results import kernels
from kernelgate_service.results.kernels import Dtypes
from kernelgate_service.results.tables import JobResults
from kernelgate_service.verdicts.evidence import Evidence
from kernelgate_service.verdicts.prose import some


@dataclass
class Registrations:
    objections: list[str] = field(default_factory=list)  # Each fails the job.
    notes: list[str] = field(default_factory=list)
    ask_base: bool = False  # Any one case there gives the base's whole registry.


def compare_registrations(evidence: Evidence, latest: JobResults) -> Registrations:
    """Also records what was added, from which checks and pages say what is not judged."""
    found, gating = Registrations(), evidence.against == "base"
    blocking = gating and evidence.job.plan.unjudged_kernels == "block"
    here = kernels.registry(latest.kernels)
    there = _base_registry(evidence)
    if here is None:
        silent = "its report does not say which kernels ran"
        if blocking:
            found.objections.append(f"It sets unjudged_kernels: block, but {silent}.")
        elif gating and there and latest.kernels:  # With no word at all, its suite is an old one.
            found.objections.append(
                f"Coverage lost: unlike that of {evidence.base_name}, {silent}."
            )
        return found
    if there is None:
        found.ask_base = gating and not evidence.baseline_sets
        if gating:
            unknown = f"The kernels that {evidence.base_name} registers are not known."
            coverage = kernels.of_job(evidence.session, evidence.job)
            rest = coverage and coverage.complete and (coverage.unjudged or coverage.partly_judged)
            (found.objections if blocking and rest else found.notes).append(unknown)
        return found
    if dropped := kernels.beyond(there, here):
        (found.objections if gating else found.notes).append(
            f"Coverage lost: {evidence.base_name} registers {some(kernels.named(dropped))}, "
            "and this commit does not."
        )
    with writing(evidence.session):
        latest.added_kernels = kernels.beyond(here, there)
    # With shards, this falls to the last one that reports.
    coverage = kernels.of_job(evidence.session, evidence.job) if blocking else None
    if coverage and coverage.added_unjudged:
        names = some(kernels.named(coverage.added_unjudged))
        found.objections.append(f"It registers kernels that no case judges: {names}.")
    return found


def _base_registry(evidence: Evidence) -> Dtypes | None:
    jobs = {results.job_id for results in evidence.base_sets}
    query = select(JobResults.kernels).where(JobResults.job_id.in_(jobs))
    newest_first = query.where(JobResults.kernels.is_not(None)).order_by(JobResults.job_id.desc())
    return kernels.registry(evidence.session.scalar(newest_first.limit(1)))
