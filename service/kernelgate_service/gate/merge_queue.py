"""Runs of merge groups. A group holds its own pull request and all those queued ahead of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select

from kernelgate_service.context import Service
from kernelgate_service.gate import branch_runs, change, merging, skips
from kernelgate_service.gate.errors import Ignored
from kernelgate_service.github import payloads
from kernelgate_service.pipelines.errors import PipelineError
from kernelgate_service.pipelines.planning import Trigger
from kernelgate_service.repositories import sources
from kernelgate_service.repositories.tables import PullRequest, RunInputs
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.states import Event, State
from kernelgate_service.runs.tables import Run

# It ends with the commit that the group was made on.
_QUEUE_BRANCH = re.compile(r"/pr-(\d{1,9})-([0-9a-f]+)$")


@dataclass(frozen=True)
class _Entry:
    """One pull request's place in the queue."""

    head: str
    made_on: str
    trusted: bool
    inputs: RunInputs
    skips: dict[str, lifecycle.Skip]
    lost_tests: Sequence[str] = ()


def queued(service: Service, repository: str, event: payloads.MergeGroupEvent) -> None:
    group = event.merge_group
    with service.database.read() as session:
        same = {"repository": repository, "sha": group.head_sha, "event": Event.MERGE_GROUP}
        known = session.scalar(select(Run).filter_by(**same).order_by(Run.id.desc()))
    if event.action == "destroyed":
        if known:
            with service.database.write() as session:
                run = lifecycle.lock_run(session, known.id)
                lifecycle.cancel(session, run, "It left the merge queue.")
    elif known and known.state != State.CANCELLED:
        raise Ignored("the merge group has a run")
    else:
        _start(service, repository, group)


def _start(service: Service, repository: str, group: payloads.MergeGroup) -> None:
    """Its base is the branch: a failure that came from the queue must not count as an old one."""
    mirror, branch = service.mirror(repository), group.base_ref.removeprefix("refs/heads/")
    # In this order, an entry that merges meanwhile is in the queue or on the branch.
    queue = sources.remote_refs(service, repository, f"refs/heads/gh-readonly-queue/{branch}/*")
    refspecs = [f"+{group.head_sha}:refs/merge-queue", sources.branch_refspec(branch)]
    sources.fetch(service, repository, refspecs)
    base = mirror.git("merge-base", f"refs/heads/{branch}", group.base_sha)
    commits = mirror.git(
        "rev-list", "--topo-order", "--reverse", f"{base}..{group.head_sha}"
    ).split()
    names = {commit: ref for ref, commit in queue.items()} | {group.head_sha: group.head_ref}
    ahead = [commit for commit in commits if commit in names and commit != group.head_sha]
    entries = [_entry(service, repository, c, names[c]) for c in (*ahead, group.head_sha)]
    unlisted = {group.base_sha, *(entry.made_on for entry in entries)}.intersection(commits)
    unlisted.difference_update(ahead)

    config = base if unlisted else _approved_commit(service, repository, base, entries)
    markers = [] if unlisted else _markers(service, repository, config, entries)
    changed = mirror.changed_files(base, group.head_sha)
    trigger = Trigger(Event.MERGE_GROUP, branch, changed, markers)
    run, jobs = branch_runs.prepare(service, repository, group.head_sha, trigger, config)
    run.base_sha, run.trusted = base, not unlisted and all(entry.trusted for entry in entries)
    run.accepted_lost_tests = sorted({name for entry in entries for name in entry.lost_tests})
    with service.database.write() as session:
        lifecycle.start_run(session, run, jobs, skips=entries[-1].skips)


def _entry(service: Service, repository: str, head: str, ref: str) -> _Entry:
    named = _QUEUE_BRANCH.search(ref)
    made_on = named[2] if named else ""
    with service.database.read() as session:
        pull = session.get(PullRequest, (repository, int(named[1]))) if named else None
        if pull is None:
            return _Entry(head, made_on, False, RunInputs(), {})
        gated = session.get(Run, pull.run_id) if pull.run_id else None
        records = skips.active_records(session, pull)
        jobs = gated.jobs if gated and lifecycle.conclusion(gated) == "success" else []
        lost = [name for job in jobs if job.lost_tests for name in job.lost_tests.names]
    carried = {record.job: lifecycle.Skip(record.by, record.label) for record in records}
    return _Entry(head, made_on, bool(gated and gated.trusted), pull.inputs, carried, lost)


def _approved_commit(service: Service, repository: str, base: str, entries: list[_Entry]) -> str:
    """The last whose pipeline and expectations hold no change that nobody approved."""
    approved = before = base
    if any(entry.inputs.approved for entry in entries):
        for entry in entries:
            if entry.inputs.approved:
                approved = entry.head
            else:
                merging.merge(service.mirror(repository), entry.head, before)
                if change.examine(service, repository, before, entry.head).gating_files:
                    break
            before = entry.head
    return approved


def _markers(service: Service, repository: str, config: str, entries: list[_Entry]) -> list[str]:
    """One that leaves jobs out counts only if every pull request has it."""
    try:
        known = sources.pipeline_at(service, repository, config).conventions.markers
    except PipelineError:  # The run reports it.
        return []
    return [
        text
        for text, marker in known.items()
        if (any if marker.only is None else all)(text in e.inputs.markers for e in entries)
    ]
