"""A repository: its branches, people, issues and checks."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING

from github_standin.git import BareRepository, Files
from github_standin.pull_request import PullRequest
from github_standin.records import Check, Comment, Issue, Json, user_json

if TYPE_CHECKING:
    from github_standin.hub import GitHub

NO_COMMIT = "0" * 40


class Repository:
    def __init__(self, github: GitHub, name: str, default_branch: str, private: bool) -> None:
        self.github = github
        self.name = name
        self.default_branch = default_branch
        self.private = private
        self.git = BareRepository(github.folder / f"{name}.git", default_branch)
        self.clone_url = str(self.git.path)
        self.roles: dict[str, str] = {}  # admin, maintain, write, triage or read, by login.
        self.branches: dict[str, str] = {}
        self.queues: defaultdict[str, list[PullRequest]] = defaultdict(list)  # By base branch.
        self.issues: dict[int, Issue] = {}  # Pull requests too, as on GitHub.
        self.check_history: list[Check] = []

    def push(self, user: str, files: Files, *, branch: str = "", message: str = "Update") -> str:
        """Commit to a branch. A new branch starts from the default one."""
        branch = branch or self.default_branch
        parent = self.branches.get(branch) or self.branches.get(self.default_branch)
        commit = self.git.commit(f"refs/heads/{branch}", parent, files, user, message)
        self.branch_moved(user, branch, commit, message)
        return commit

    def branch_moved(self, user: str, branch: str, commit: str, message: str) -> None:
        before = self.branches.get(branch, NO_COMMIT)
        self.branches[branch] = commit
        self.emit(
            "push",
            user,
            ref=f"refs/heads/{branch}",
            before=before,
            after=commit,
            created=before == NO_COMMIT,
            deleted=False,
            head_commit={"id": commit, "message": message},
        )

    def delete_branch(self, user: str, branch: str) -> None:
        ref, before = f"refs/heads/{branch}", self.branches.pop(branch)
        self.git.delete(ref)
        self.emit(
            "push", user, ref=ref, before=before, after=NO_COMMIT, created=False, deleted=True
        )

    def tag(self, user: str, name: str, commit: str = "") -> None:
        """Push a tag, of the default branch's tip unless `commit` is given."""
        commit, ref = commit or self.branches[self.default_branch], f"refs/tags/{name}"
        self.git.point(ref, commit)
        self.emit(
            "push", user, ref=ref, before=NO_COMMIT, after=commit, created=True, deleted=False
        )

    def open_pull_request(
        self,
        author: str,
        title: str,
        files: Files,
        *,
        body: str = "",
        base: str = "",
        draft: bool = False,
        message: str = "",
    ) -> PullRequest:
        number, now = len(self.issues) + 1, self.github.timestamp()
        base = base or self.default_branch
        head = self.git.commit(
            f"refs/pull/{number}/head", self.branches[base], files, author, message or title
        )
        pull = PullRequest(
            number,
            author,
            title,
            body,
            now,
            now,
            repository=self,
            base=base,
            head=head,
            draft=draft,
        )
        self.issues[number] = pull
        pull.changed(author, "opened")
        return pull

    def open_issue(self, author: str, title: str, body: str = "") -> Issue:
        now = self.github.timestamp()
        issue = Issue(len(self.issues) + 1, author, title, body, now, now)
        self.issues[issue.number] = issue
        return issue

    def comment(self, issue: Issue, user: str, text: str) -> Comment:
        comment = Comment(self.github.next_id(), user, text, self.github.timestamp())
        issue.comments.append(comment)
        issue.updated_at = comment.created_at
        self.emit(
            "issue_comment",
            user,
            action="created",
            issue=issue.issue_json(),
            comment=comment.json(),
        )
        return comment

    def set_private(self, user: str, private: bool) -> None:
        self.private = private
        self.emit("repository", user, action="privatized" if private else "publicized")

    def checks(self, commit: str) -> dict[str, Check]:
        """What a commit's page shows: the latest check of each name."""
        return {check.name: check for check in list(self.check_history) if check.sha == commit}

    def role(self, login: str) -> str:
        roles = {name.lower(): role for name, role in self.roles.items()}
        return roles.get(login.lower(), "none" if self.private else "read")

    def emit(self, event: str, sender: str, **payload: object) -> None:
        common = {"repository": self.json(), "sender": user_json(sender)}
        if self.github.app:
            common["installation"] = {"id": self.github.app.installation_id}
        self.github.webhooks.emit(event, {**payload, **common})

    def json(self) -> Json:
        owner, name = self.name.split("/")
        return {
            "name": name,
            "full_name": self.name,
            "owner": user_json(owner),
            "private": self.private,
            "default_branch": self.default_branch,
            "clone_url": self.clone_url,
            "html_url": f"{self.github.url}/{self.name}",
        }
