"""The things that GitHub keeps, each with the JSON it is shown as."""

from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


def user_json(login: str) -> Json:
    return {
        "login": login,
        "id": int.from_bytes(login.encode()) % 10**8,
        "type": "Bot" if login.endswith("[bot]") else "User",
    }


@dataclass
class Comment:
    id: int
    author: str
    body: str
    created_at: str
    edits: int = 0
    reactions: list[str] = field(default_factory=list)

    def json(self) -> Json:
        return {
            "id": self.id,
            "user": user_json(self.author),
            "body": self.body,
            "created_at": self.created_at,
        }


@dataclass
class Issue:
    number: int
    author: str
    title: str
    body: str
    created_at: str
    updated_at: str
    state: str = "open"
    labels: list[str] = field(default_factory=list)
    comments: list[Comment] = field(default_factory=list)
    events: list[Json] = field(default_factory=list)

    def issue_json(self) -> Json:
        return {
            "number": self.number,
            "user": user_json(self.author),
            "title": self.title,
            "body": self.body or None,
            "state": self.state,
            "labels": [{"name": name} for name in self.labels],
            "created_at": self.created_at,
            "updated_at": self.updated_at,
        }


@dataclass
class Check:
    """A check run or a commit status."""

    id: int
    name: str
    sha: str
    # A status: pending, success, failure, error. A check run: queued, in_progress, its conclusion.
    state: str
    title: str = ""  # A status's description.
    text: str = ""  # A check run's summary and text.
    url: str = ""
    is_run: bool = False
    external_id: str = ""
    actions: list[Json] = field(default_factory=list)

    @property
    def pending(self) -> bool:
        return self.state in ("pending", "queued", "in_progress")

    def run_json(self) -> Json:
        return {
            "id": self.id,
            "name": self.name,
            "head_sha": self.sha,
            "external_id": self.external_id,
            "status": self.state if self.pending else "completed",
            "conclusion": None if self.pending else self.state,
            "output": {"title": self.title, "summary": self.text},
            "pull_requests": [],  # As for a pull request from a fork.
        }
