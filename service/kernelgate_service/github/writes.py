"""Carrying one outbox entry to GitHub, so that trying twice does no harm."""

import re
import secrets
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from typing import Any
from urllib.parse import quote

from sqlalchemy import bindparam, update

from kernelgate_service.core.database.base import table_of
from kernelgate_service.core.database.engine import Database
from kernelgate_service.github import markup
from kernelgate_service.github.client import Client, Json
from kernelgate_service.github.errors import GitHubRejected
from kernelgate_service.github.outbox import PENDING, Check, Urgency
from kernelgate_service.github.tables import OutboxEntry

MARKER_START = "<!-- kernelgate:"
_STATUS_STATES = {
    "queued": "pending",
    "in_progress": "pending",
    "success": "success",
    "skipped": "success",
    "cancelled": "error",
}
# How much of the secondary limits may be spent before such a write waits.
_SHARE_OF_CREATIONS = {
    Urgency.SUMMARY: 1,
    Urgency.RESULT: 0.85,
    Urgency.COURTESY: 0.7,
    Urgency.ROUTINE: 0.6,
    Urgency.PROGRESS: 0.5,
}
_ISSUES_SEARCHED = 500
_NOTE = update(table_of(OutboxEntry)).filter_by(id=bindparam("entry_id"))


class Write:
    def __init__(self, database: Database, client: Client, entry: OutboxEntry) -> None:
        self._database, self._client = database, client
        self._entry, self._wanted = entry, entry.wanted

    def send(self) -> None:
        senders: dict[str, Callable[[], None]] = {
            "check": self._check_run if self._client.is_app else self._status,
            "comment": self._comment,
            "issue": self._issue,
            "reaction": self._reaction,
            "label": self._label,
            "unlabel": self._unlabel,
        }
        self.wait_for_room()
        senders[self._entry.kind]()

    def wait_for_room(self) -> None:
        """Raises Unavailable while the secondary limits have none for it."""
        if self._creates:
            self._client.wait_to_create(_SHARE_OF_CREATIONS[Urgency(self._entry.urgency)])

    def _status(self) -> None:
        check = Check(**self._wanted)
        body = {
            "context": _without_emoji(check.name),
            "state": _STATUS_STATES.get(check.state, "failure"),
            "description": _without_emoji(markup.line(check.title, 140)),
            "target_url": check.url or None,
        }
        self._client.write("POST", f"statuses/{self._entry.sha}", body)

    def _check_run(self) -> None:
        entry, check = self._entry, Check(**self._wanted)
        pending = check.state in PENDING
        # A conclusion cannot be taken back, only superseded.
        first = not entry.marker or (pending and entry.concluded)
        if first:
            self._note(marker=_new_marker(), remote_id=None, concluded=not pending)
        elif not pending and not entry.concluded:
            self._note(concluded=True)
        if not first and not entry.remote_id:
            listing = f"commits/{entry.sha}/check-runs"
            runs = self._client.pages(listing, "check_runs", check_name=check.name, filter="all")
            self._adopt(runs, "external_id", "id")
        body = _check_run_body(check)
        if entry.remote_id:
            try:
                self._client.write("PATCH", f"check-runs/{entry.remote_id}", body)
            except GitHubRejected as refusal:
                if refusal.status != 404:
                    raise
            else:
                return
        body |= {"name": check.name, "head_sha": entry.sha, "external_id": self._marker()}
        self._note(remote_id=self._client.write("POST", "check-runs", body).get("id"))

    def _comment(self) -> None:
        entry, listing = self._entry, f"issues/{self._wanted['number']}/comments"
        if entry.marker and not entry.remote_id:
            self._adopt(self._client.pages(listing), "body", "id")
        body = {"body": self._marked_body()}
        if entry.remote_id:
            try:
                self._client.write("PATCH", f"issues/comments/{entry.remote_id}", body)
            except GitHubRejected as refusal:
                # Write it anew only if someone deleted it.
                if refusal.status != 404 or self._find(self._client.pages(listing), "body"):
                    raise
                self._note(remote_id=None)
            else:
                return
        self._note(remote_id=self._client.write("POST", listing, body).get("id"))

    def _issue(self) -> None:
        entry, wanted = self._entry, self._wanted
        if entry.marker and not entry.remote_id:
            newest = self._client.pages("issues", state="all", sort="created", direction="desc")
            recent = list(islice(newest, _ISSUES_SEARCHED))
            self._adopt(reversed(recent), "body", "number")
        if not entry.remote_id and wanted["state"] == "closed":
            return
        body = {"title": wanted["title"], "body": self._marked_body()}
        if entry.remote_id:
            self._client.write(
                "PATCH", f"issues/{entry.remote_id}", body | {"state": wanted["state"]}
            )
        else:
            created = self._client.write("POST", "issues", body | {"labels": wanted["labels"]})
            self._note(remote_id=created.get("number"))

    def _reaction(self) -> None:
        path = f"issues/comments/{self._wanted['comment']}/reactions"
        self._client.write("POST", path, {"content": self._wanted["content"]})

    def _label(self) -> None:
        path = f"issues/{self._wanted['number']}/labels"
        self._client.write("POST", path, {"labels": [self._wanted["name"]]})

    def _unlabel(self) -> None:
        path = f"issues/{self._wanted['number']}/labels/{quote(self._wanted['name'], safe='')}"
        try:
            self._client.write("DELETE", path)
        except GitHubRejected as refusal:
            if refusal.status != 404:
                raise

    @property
    def _creates(self) -> bool:
        entry = self._entry
        anew = entry.concluded and self._wanted["state"] in PENDING
        return entry.kind != "unlabel" and (anew or not entry.remote_id)

    def _marked_body(self) -> str:
        return f"{self._wanted['body']}\n\n{MARKER_START}{self._marker()} -->"

    def _marker(self) -> str:
        marker = self._entry.marker or _new_marker()
        if not self._entry.marker:
            self._note(marker=marker)
        return marker

    def _find(self, items: Iterable[Json], field: str) -> Json | None:
        return next((item for item in items if self._marker() in str(item.get(field))), None)

    def _adopt(self, items: Iterable[Json], field: str, identity: str) -> None:
        """An earlier create may have gone through though its answer never came."""
        with suppress(GitHubRejected):
            if found := self._find(items, field):
                self._note(remote_id=found.get(identity))

    def _note(self, **values: Any) -> None:
        self._database.execute(_NOTE, {"entry_id": self._entry.id, **values})
        for name, value in values.items():
            setattr(self._entry, name, value)


def _new_marker() -> str:
    """Unguessable, so that nobody can plant a comment for us to adopt."""
    return secrets.token_hex(12)


def _check_run_body(check: Check) -> Json:
    title = markup.line(check.title, 250)
    body: Json = {"output": {"title": title, "summary": check.text or markup.plain(title)}}
    if check.url:
        body["details_url"] = check.url
    if check.state in PENDING:
        return body | {"status": check.state}
    if check.is_summary and check.state == "failure":
        button = {"label": "Re-run failed", "description": "Run only the failed jobs again"}
        body["actions"] = [button | {"identifier": "all-failed"}]
    elif check.is_summary:
        body["actions"] = []
    return body | {"status": "completed", "conclusion": check.state}


def _without_emoji(text: str) -> str:
    """A commit status is refused if it has a character past the Basic Multilingual Plane."""
    return re.sub("[\U00010000-\U0010ffff]", "\ufffd", text)
