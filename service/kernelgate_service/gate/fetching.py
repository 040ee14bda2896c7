"""What the deliveries in a repository's git lane need fetched."""

import json
from collections.abc import Sequence
from contextlib import suppress

from kernelgate_service.context import Service
from kernelgate_service.core.database.engine import Database
from kernelgate_service.core.git.mirror import GitError
from kernelgate_service.gate import branch_runs
from kernelgate_service.gate.rendering import SUMMARY
from kernelgate_service.github import inbox, outbox
from kernelgate_service.github.tables import Delivery
from kernelgate_service.repositories import sources
from kernelgate_service.repositories.tables import PullRequest


def of_pull(service: Service, repository: str, number: int) -> tuple[str, list[str]]:
    """Its base branch, and the refspecs of that and of its head. Raises GitError."""
    with service.database.read() as session:
        base = session.get_one(PullRequest, (repository, number)).base
    base, head = base or sources.default_branch(service, repository), f"refs/pull/{number}/head"
    return base, [f"+{head}:{head}", sources.branch_refspec(base)]


def fetch_ahead(service: Service, name: str, batch: Sequence[Delivery]) -> None:
    """Where this fails, each fetches for itself, and only the one at fault is held back."""
    listed, refspecs = service.settings.repository(name), []
    if listed is None:
        return
    with suppress(GitError):
        for delivery in batch:
            payload = json.loads(delivery.body or b"{}")
            if delivery.failures:
                continue
            if delivery.event == inbox.FETCH:
                refspecs += of_pull(service, listed.name, payload["number"])[1]
            elif str(payload.get("ref")).startswith("refs/heads/") and not payload.get("deleted"):
                branch = payload["ref"].removeprefix("refs/heads/")
                if branch_runs.runs_on_push(service, listed.name, branch):
                    refspecs.append(sources.branch_refspec(branch))
        sources.fetch(service, listed.name, refspecs)


def say(database: Database, repository: str, number: int, title: str) -> None:
    """On the check of a head that has no run yet. Git's own words may hold the clone URL."""
    with database.write() as session:
        pull = session.get_one(PullRequest, (repository, number))
        if pull.state == "open" and not pull.inputs.are_for(pull.claimed_head, pull.base):
            check = outbox.Check(SUMMARY, "queued", title, is_summary=True)
            outbox.checks(session, repository, [(pull.claimed_head, check)])
