"""What `skip-ci` labels and comments mean for a run, and the record of them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_service.core import audit as audit
from kernelgate_service.core import clock
from kernelgate_service.core.settings import RepositorySettings
from kernelgate_service.gate.permissions import WRITE, Permissions, described
from kernelgate_service.gate.tables import SkipRecord
from kernelgate_service.github import markup
from kernelgate_service.github.client import Client
from kernelgate_service.github.errors import GitHubRejected
from kernelgate_service.pipelines.errors import nearest
from kernelgate_service.pipelines.patterns import folded, named, selectors
from kernelgate_service.repositories.tables import PullRequest
from kernelgate_service.runs.lifecycle import Skip
from kernelgate_service.runs.planned import PlannedJob
from kernelgate_service.runs.states import Cause
from kernelgate_service.runs.tables import Run

COMMENT_PREFIX = "/skip-ci "
Aliases = Mapping[str, Sequence[str]]
_LABEL = re.compile(r"skip[ _-]*ci(?:$|[ :/]+(.*))")


@dataclass
class Resolved:
    skips: dict[str, Skip] = field(default_factory=dict)  # By job.
    notes: list[str] = field(default_factory=list)  # On the requests that do not count.
    lapsed_labels: list[str] = field(default_factory=list)


def label_target(label: str) -> str | None:
    """The NAME of `skip-ci: NAME`, or None for any other label."""
    match = _LABEL.fullmatch(folded(label))
    return (match[1] or "") if match else None


def who_may_skip(
    job: PlannedJob, repository: RepositorySettings, aliases: Aliases
) -> Sequence[str]:
    own = [
        who
        for key, who in repository.allow.items()
        if (target := label_target(key)) and named(target, [job], aliases)
    ]
    return [e for who in own for e in who] if own else repository.allow.get("skip-ci", [WRITE])


def no_such_job(name: str, jobs: Sequence[PlannedJob], aliases: Aliases) -> str:
    known = [*selectors(jobs), *aliases]
    match = nearest(name, known)
    listing = ", ".join(markup.code(each) for each in known[:30])
    hint = f"Did you mean {markup.code(match)}?" if match else f"The names are: {listing}."
    return f"matches no job, group or pool. {hint}"


def resolve(
    pull: PullRequest,
    jobs: Sequence[PlannedJob],
    aliases: Aliases,
    repository: RepositorySettings,
    permissions: Permissions,
) -> Resolved:
    resolved = Resolved()
    for key, request in pull.skip_requests.items():
        target, by = label_target(key.removeprefix("/")) or "", request["by"]
        covered, shown = named(target, jobs, aliases), markup.code(key)
        if repository.skips_lapse_on_push and request["head"] != pull.head:
            resolved.notes.append(f"{shown} lapsed when a new commit was pushed.")
            if not key.startswith("/"):
                resolved.lapsed_labels.append(key)
        elif jobs and not covered:
            resolved.notes.append(f"{shown} {no_such_job(target, jobs, aliases)}")
        elif by == "":
            resolved.notes.append(f"{shown} does not count: GitHub did not say who added it.")
        elif by is not None:
            for job in (job for job in jobs if job.name in covered):
                who = who_may_skip(job, repository, aliases)
                if permissions.allows(who, by):
                    resolved.skips.setdefault(job.name, Skip(by, key))
                elif not permissions.unanswered:
                    rule = f"only {markup.plain(described(who))} may skip {markup.code(job.name)}"
                    resolved.notes.append(f"{shown} from {markup.code(by)} does not count: {rule}.")
    return resolved


def attributed(client: Client, pull: PullRequest) -> dict[str, Any]:
    """Its skip requests, with an author for labels whose own delivery never came."""
    adders: dict[object, str] = {}
    try:
        for event in client.pages(f"issues/{pull.number}/events"):
            if event.get("event") == "labeled":
                actor = (event.get("actor") or {}).get("login", "")
                adders[(event.get("label") or {}).get("name")] = actor
    except GitHubRejected:
        adders = {key: request.get("opener", "") for key, request in pull.skip_requests.items()}
    return {
        key: request if request["by"] is not None else {**request, "by": adders.get(key, "")}
        for key, request in pull.skip_requests.items()
    }


def active_records(session: Session, pull: PullRequest) -> Sequence[SkipRecord]:
    same = {"repository": pull.repository, "pr_number": pull.number, "withdrawn_at": None}
    return session.scalars(select(SkipRecord).filter_by(**same)).all()


def record(session: Session, pull: PullRequest, run: Run, skips: Mapping[str, Skip]) -> None:
    """Brings the record into line with the jobs that `run` really skips."""
    subject = f"{pull.repository}#{pull.number}"
    skipped = {job.name: job for job in run.jobs if job.cause == Cause.LABEL}
    for known in active_records(session, pull):
        if known.job in skipped and skips[known.job] == Skip(known.by, known.label):
            known.run_id = skipped.pop(known.job).run_id
        else:
            known.withdrawn_at = clock.now()
    for name, job in skipped.items():
        skip = skips[name]
        session.add(
            SkipRecord(
                repository=pull.repository,
                pr_number=pull.number,
                run_id=run.id,
                job=name,
                pool=job.pool,
                label=skip.label,
                by=skip.by,
                at=clock.now(),
            )
        )
        audit.record(session, skip.by, "skip", subject, f"{name}, with {skip.label}")


def follow_up_runs(session: Session, run_ids: Sequence[int]) -> set[int | None]:
    """Those of `run_ids` that make up for a skip, and so must not be cancelled."""
    return set(
        session.scalars(select(SkipRecord.base_run_id).where(SkipRecord.base_run_id.in_(run_ids)))
    )
