"""What people do on a pull request. Each action sends the webhooks that GitHub would."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from github_standin.git import Files
from github_standin.records import Check, Comment, Issue, Json, user_json

if TYPE_CHECKING:
    from github_standin.repository import Repository


@dataclass(kw_only=True)
class PullRequest(Issue):
    repository: Repository = field(repr=False)
    base: str
    head: str
    draft: bool = False
    merge_commit: str | None = None
    merge_group: Json = field(default_factory=dict)  # While it is queued.
    reviews: list[Json] = field(default_factory=list)

    def push(self, files: Files, *, message: str = "Update", force: bool = False) -> str:
        """Add a commit. A force-push replaces the branch with one commit on the base's tip."""
        before = self.head
        parent = self.repository.branches[self.base] if force else before
        ref = f"refs/pull/{self.number}/head"
        self.head = self.repository.git.commit(ref, parent, files, self.author, message)
        self.changed(self.author, "synchronize", before=before, after=self.head)
        return self.head

    def edit(self, *, title: str | None = None, body: str | None = None, base: str = "") -> None:
        changes: Json = {}
        if title is not None:
            changes["title"], self.title = {"from": self.title}, title
        if body is not None:
            changes["body"], self.body = {"from": self.body}, body
        if base:
            changes["base"], self.base = {"ref": {"from": self.base}}, base
        self.changed(self.author, "edited", changes=changes)

    def comment(self, user: str, text: str) -> Comment:
        return self.repository.comment(self, user, text)

    def label(self, user: str, name: str) -> None:
        if name not in self.labels:
            self.labels.append(name)
            self._label_changed(user, "labeled", name)

    def unlabel(self, user: str, name: str) -> None:
        self.labels.remove(name)
        self._label_changed(user, "unlabeled", name)

    def review(self, user: str, state: str = "approved", body: str = "") -> None:
        """`state` is approved, changes_requested or commented."""
        review = {
            "id": self.repository.github.next_id(),
            "user": user_json(user),
            "state": state,
            "body": body or None,
            "commit_id": self.head,
            "submitted_at": self.repository.github.timestamp(),
        }
        self.reviews.append(review)
        self.changed(user, "submitted", "pull_request_review", review=dict(review))

    def dismiss_review(self, user: str, reviewer: str) -> None:
        review = next(r for r in reversed(self.reviews) if r["user"]["login"] == reviewer)
        review["state"] = "dismissed"
        self.changed(user, "dismissed", "pull_request_review", review=dict(review))

    def set_draft(self, draft: bool) -> None:
        self.draft = draft
        self.changed(self.author, "converted_to_draft" if draft else "ready_for_review")

    def close(self, user: str) -> None:
        self.state = "closed"
        self.changed(user, "closed")

    def reopen(self, user: str) -> None:
        self.state = "open"
        self.changed(user, "reopened")

    def merge(self, user: str) -> str:
        """From the front of the queue, the branch moves to the commit of its group."""
        message, ref = f"{self.title} (#{self.number})", f"refs/heads/{self.base}"
        git, tip = self.repository.git, self.repository.branches[self.base]
        if self.merge_group:
            if self.merge_group["base_sha"] != tip:
                raise RuntimeError(f"#{self.number} is not at the front of the queue")
            self.merge_commit = str(self.merge_group["head_sha"])
            git.point(ref, self.merge_commit)
            self._leave_queue(user, "merged")
        else:
            self.merge_commit = git.merge(ref, tip, self.head, message)
        self.close(user)
        self.repository.branch_moved(user, self.base, self.merge_commit, message)
        return self.merge_commit

    def enqueue(self, user: str) -> Json:
        """Add to the merge queue, and return the merge group, whose `head_sha` needs checks.

        It is made on the group ahead of it, so it holds every pull request in the queue.
        """
        repository, queue = self.repository, self.repository.queues[self.base]
        parent = queue[-1].merge_group["head_sha"] if queue else repository.branches[self.base]
        branch = f"gh-readonly-queue/{self.base}/pr-{self.number}-{parent}"
        commit = repository.git.merge(f"refs/heads/{branch}", parent, self.head, self.title)
        self.merge_group = group = {
            "head_sha": commit,
            "head_ref": f"refs/heads/{branch}",
            "base_sha": parent,
            "base_ref": f"refs/heads/{self.base}",
            "head_commit": {"id": commit, "message": self.title},
        }
        queue.append(self)
        repository.branch_moved(user, branch, commit, self.title)
        repository.emit("merge_group", user, action="checks_requested", merge_group=group)
        return group

    def dequeue(self, user: str) -> None:
        """Leave the queue. The groups behind it are made again without it."""
        queue = self.repository.queues[self.base]
        behind = queue[queue.index(self) + 1 :]
        self._leave_queue(user, "dequeued")
        for pull in behind:
            pull._leave_queue(user, "invalidated")
        for pull in behind:
            pull.enqueue(user)

    def _leave_queue(self, user: str, reason: str) -> None:
        repository, group, self.merge_group = self.repository, self.merge_group, {}
        repository.queues[self.base].remove(self)
        repository.git.delete(group["head_ref"])
        del repository.branches[group["head_ref"].removeprefix("refs/heads/")]
        repository.emit("merge_group", user, action="destroyed", reason=reason, merge_group=group)

    def press_rerun(self, user: str, check: str | None = None) -> None:
        """The Checks page's buttons: "Re-run" beside one check, or "Re-run all checks"."""
        if check:
            run = self.checks()[check].run_json()
            self.repository.emit("check_run", user, action="rerequested", check_run=run)
        else:
            suite = {"head_sha": self.head, "pull_requests": []}
            self.repository.emit("check_suite", user, action="rerequested", check_suite=suite)

    def checks(self) -> dict[str, Check]:
        return self.repository.checks(self.head)

    def bot_comments(self) -> list[Comment]:
        return [c for c in self.comments if c.author in self.repository.github.bot_logins]

    def changed(self, user: str, action: str, event: str = "pull_request", **extra: object) -> None:
        self.updated_at = self.repository.github.timestamp()
        self.repository.emit(
            event, user, action=action, number=self.number, pull_request=self.json(), **extra
        )

    def issue_json(self) -> Json:
        url = f"{self.repository.github.api_url}/repos/{self.repository.name}/pulls/{self.number}"
        return super().issue_json() | {"pull_request": {"url": url}}

    def json(self) -> Json:
        return super().issue_json() | {
            "html_url": f"{self.repository.github.url}/{self.repository.name}/pull/{self.number}",
            "draft": self.draft,
            "merged": self.merge_commit is not None,
            "merged_at": self.updated_at if self.merge_commit else None,
            "merge_commit_sha": self.merge_commit,
            "head": {"ref": f"change-{self.number}", "sha": self.head},
            "base": {"ref": self.base, "sha": self.repository.branches[self.base]},
        }

    def _label_changed(self, user: str, action: str, name: str) -> None:
        self.events.append({"event": action, "actor": user_json(user), "label": {"name": name}})
        self.changed(user, action, label={"name": name})
