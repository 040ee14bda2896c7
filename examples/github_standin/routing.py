"""What a route receives and may answer, and the checks that routes share."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from github_standin.auth import Caller
from github_standin.records import Json

if TYPE_CHECKING:
    from github_standin.hub import GitHub
    from github_standin.repository import Repository


@dataclass
class Answer:
    body: object = None
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


class Refusal(Exception):
    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        self.answer = Answer({"message": message, "status": str(status)}, status, headers or {})


@dataclass
class Request:
    github: GitHub
    caller: Caller | None
    path: str
    query: dict[str, str]
    body: Json
    headers: dict[str, str]
    parts: dict[str, str] = field(default_factory=dict)

    @property
    def login(self) -> str:
        if self.caller is None:
            raise Refusal(401, "Requires authentication")
        return self.caller.login

    def repository(self, permission: str = "metadata", level: str = "read") -> Repository:
        """The repository in the path, if the caller may use it this way."""
        repository = self.github.repositories.get(self.parts["repository"].lower())
        if repository is None:
            raise Refusal(404, "Not Found")
        if self.caller and self.caller.kind == "installation":
            assert self.github.app
            if self.github.app.permissions.get(permission) not in (level, "write"):
                raise Refusal(403, "Resource not accessible by integration")
            return repository
        role = repository.role(self.login if self.caller or level == "write" else "")
        if role == "none" or (level == "write" and role in ("read", "triage")):
            raise Refusal(404, "Not Found")  # GitHub does not admit that it exists.
        return repository

    def page(self, items: Sequence[object], key: str | None = None) -> Answer:
        size = min(int(self.query.get("per_page", 30)), 100)
        number = int(self.query.get("page", 1))
        shown = list(items[(number - 1) * size : number * size])
        headers = {}
        if number * size < len(items):
            query = urlencode({**self.query, "page": number + 1})
            headers["Link"] = f'<{self.github.api_url}{self.path}?{query}>; rel="next"'
        return Answer({"total_count": len(items), key: shown} if key else shown, 200, headers)


def text(body: Json, key: str, limit: int, *, required: bool = False) -> str:
    value = body.get(key)
    if value is None or value == "":
        if required:
            raise Refusal(422, f'Invalid request.\n\n"{key}" wasn\'t supplied.')
        return ""
    if not isinstance(value, str):
        raise Refusal(422, f"Invalid request.\n\n{key} is not a string.")
    if len(value) > limit:
        raise Refusal(422, f"{key} is too long (maximum is {limit} characters)")
    return value


Handler = Callable[[Request], Answer]


class Routes(list[tuple[str, re.Pattern[str], Handler]]):
    def on(self, method: str, path: str) -> Callable[[Handler], Handler]:
        pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", path)
        pattern = pattern.replace("<repository>[^/]+", "<repository>[^/]+/[^/]+")

        def add(handler: Handler) -> Handler:
            self.append((method, re.compile(pattern), handler))
            return handler

        return add
