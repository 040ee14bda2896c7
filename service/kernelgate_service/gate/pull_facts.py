"""Keeping a pull request's row true to payloads that come twice, late and out of order."""

import math
from datetime import datetime

from sqlalchemy.orm import Session

from kernelgate_service.gate.errors import Ignored
from kernelgate_service.gate.skips import label_target
from kernelgate_service.github import payloads
from kernelgate_service.repositories.tables import PullRequest, RunInputs

_MAX_HEADS = 50
_STATE_AFTER = {"opened": "open", "reopened": "open", "closed": "closed"}
_DRAFT_AFTER = {"converted_to_draft": True, "ready_for_review": False}


def record(
    session: Session, repository: str, event: payloads.PullEvent, received_at: datetime
) -> PullRequest:
    told = event.pull_request
    number = told.number or event.number
    if number is None:
        raise Ignored("the pull request has no number")
    pull = session.get(PullRequest, (repository, number))
    current = pull is None or not _is_stale(pull, event)
    if pull is None:
        pull = _blank(repository, number, event)
        session.add(pull)
    if current:
        _take_head(pull, told, received_at)
        _take_description(pull, event)
        _take_labels(pull, event)
    elif event.action == "labeled" and event.label:
        request = pull.skip_requests.get(event.label.name)
        if request and not request["by"]:
            attributed = {**request, "by": event.sender.login}
            pull.skip_requests = {**pull.skip_requests, event.label.name: attributed}
    if event.review:
        take_review(pull, event.review, dismissed=event.action == "dismissed")
    return pull


def take_review(pull: PullRequest, review: payloads.Review, *, dismissed: bool = False) -> None:
    state = "dismissed" if dismissed else review.state.lower()
    known = pull.reviews.get(str(review.id), {})
    if (
        state in ("approved", "changes_requested", "dismissed")
        and known.get("state") != "dismissed"
    ):
        entry = {"by": review.user.login, "state": state, "commit": review.commit_id}
        pull.reviews = {**pull.reviews, str(review.id): entry}


def note_head(pull: PullRequest, sha: str, since: float) -> None:
    pull.heads = [*pull.heads, {"sha": sha, "since": since}][-_MAX_HEADS:]


def head_at(pull: PullRequest, moment: datetime) -> str | None:
    """The latest head that is known to have been there by `moment`."""
    earlier = [head for head in pull.heads if head["since"] <= moment.timestamp()]
    return max(reversed(earlier), key=lambda head: head["since"])["sha"] if earlier else None


def _is_stale(pull: PullRequest, event: payloads.PullEvent) -> bool:
    told = event.pull_request.updated_at
    if told is None or pull.updated_at is None:
        return False
    # GitHub's times are whole seconds. Of events in one second only `opened` has a sure place;
    # reconciliation repairs the others.
    return told < pull.updated_at or (told == pull.updated_at and event.action == "opened")


def _blank(repository: str, number: int, event: payloads.PullEvent) -> PullRequest:
    opener = event.sender.login if event.action == "opened" else ""
    return PullRequest(
        repository=repository,
        number=number,
        author=event.pull_request.user.login or opener,
        created_at=event.pull_request.created_at,
        state="open",
        title="",
        body="",
        draft=False,
        base=event.repository.default_branch or "",
        head_branch="",
        claimed_head="",
        heads=[],
        skip_requests={},
        reviews={},
        permissions={},
        inputs=RunInputs(),
        notes=[],
    )


def _take_head(pull: PullRequest, told: payloads.Pull, received_at: datetime) -> None:
    if told.head.sha != pull.claimed_head:
        dated = told.updated_at if told.updated_at != pull.updated_at else None
        note_head(pull, told.head.sha, math.floor((dated or received_at).timestamp()))
        pull.claimed_head = told.head.sha


def _take_description(pull: PullRequest, event: payloads.PullEvent) -> None:
    told = event.pull_request
    if told.title is not None:
        pull.title, pull.body = told.title, told.body
    pull.base = told.base.ref or pull.base
    pull.head_branch = told.head.ref or pull.head_branch
    pull.draft = _DRAFT_AFTER.get(event.action, pull.draft if told.draft is None else told.draft)
    pull.updated_at = told.updated_at or pull.updated_at
    if told.merged or told.merged_at:
        pull.state, pull.merge_commit = "merged", told.merge_commit_sha
    elif pull.state != "merged":
        pull.state = _STATE_AFTER.get(event.action) or told.state or pull.state


def _take_labels(pull: PullRequest, event: payloads.PullEvent) -> None:
    requests, listed = dict(pull.skip_requests), event.pull_request.labels
    if listed is not None:
        # Who added a label is known only from its own event, or else by asking.
        opener = event.sender.login if event.action == "opened" else ""
        unattributed = {"by": None, "head": pull.claimed_head, "opener": opener}
        requests = {key: request for key, request in requests.items() if key.startswith("/")} | {
            label.name: requests.get(label.name, unattributed)
            for label in listed
            if label_target(label.name) is not None
        }
    if event.label and label_target(event.label.name) is not None:
        if event.action == "labeled":
            requests[event.label.name] = {"by": event.sender.login, "head": pull.claimed_head}
        elif event.action == "unlabeled":
            requests.pop(event.label.name, None)
    pull.skip_requests = requests
