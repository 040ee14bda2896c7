"""Printing a run's logs and state changes as they happen, through the service's API."""

import re
import time
from collections import defaultdict
from typing import Any

import click
import httpx

from kernelgate_cli.errors import CannotRun

_UNFINISHED = ("waiting", "queued", "running")
_COLOURS = {"passed": "green", "failed": "red", "errored": "red", "cancelled": "yellow"}
_POLL_SECONDS = 0.25
_OUTAGE_SECONDS = 120
_LONGEST_LINE = 2**16
# A job's output may colour text, and may not move the cursor or retitle the terminal.
_CONTROLS = re.compile(r"\x1b(?!\[[0-9;]*m)|[\x00-\x08\x0b-\x1a\x1c-\x1f\x7f-\x9f]")


class Follower:
    def __init__(self, api: httpx.Client, run_id: int) -> None:
        self._api = api
        self._run_id = run_id
        self._offsets: defaultdict[int, int] = defaultdict(int)
        self._partial_lines: defaultdict[int, bytes] = defaultdict(bytes)
        self._ended_attempts: set[int] = set()
        self._last_said: dict[str, str] = {}

    def follow(self) -> str:
        """Returns the run's final state. A restart of the service is waited out."""
        answered_at = time.monotonic()
        while True:
            try:
                state = self._catch_up()
            except httpx.HTTPError as error:
                refused = (
                    isinstance(error, httpx.HTTPStatusError) and error.response.status_code == 401
                )
                if refused or time.monotonic() - answered_at > _OUTAGE_SECONDS:
                    raise CannotRun(f"lost touch with run {self._run_id}: {error}") from None
            else:
                answered_at = time.monotonic()
                if state not in _UNFINISHED:
                    return state
            time.sleep(_POLL_SECONDS)

    def _catch_up(self) -> str:
        run = self._api.get(f"runs/{self._run_id}").raise_for_status().json()
        width = max((len(job["name"]) for job in run["jobs"]), default=0)
        for job in run["jobs"]:
            name = job["name"].ljust(width)
            if job["state"] in _UNFINISHED:
                self._say_state(name, job)
            for attempt in job["attempts"]:
                if attempt["id"] not in self._ended_attempts and attempt["state"] != "queued":
                    self._print_log(name, attempt["id"], ended=attempt["state"] != "running")
            self._say_state(name, job)
        return str(run["state"])

    def _say_state(self, name: str, job: dict[str, Any]) -> None:
        said = job["state"] + (f" ({job['verdict']})" if job["verdict"] else "")
        said += f": {job['detail']}" if job["detail"] else ""
        if said != self._last_said.get(name, "waiting"):
            self._last_said[name] = said
            click.secho(
                f"{name} > {_CONTROLS.sub('', said)}", fg=_COLOURS.get(job["state"]), bold=True
            )

    def _print_log(self, name: str, attempt_id: int, ended: bool) -> None:
        while chunk := self._read_log(attempt_id):
            *lines, partial = (self._partial_lines[attempt_id] + chunk).split(b"\n")
            if len(partial) > _LONGEST_LINE:
                lines, partial = [*lines, partial], b""
            self._partial_lines[attempt_id] = partial
            _print_lines(name, lines)
        if ended:
            self._ended_attempts.add(attempt_id)
            if partial := self._partial_lines.pop(attempt_id, b""):
                _print_lines(name, [partial])

    def _read_log(self, attempt_id: int) -> bytes:
        query = {"offset": self._offsets[attempt_id]}
        answer = self._api.get(f"attempts/{attempt_id}/log", params=query)
        if answer.status_code == 403:  # Another vendor's private job: only its state is shown.
            self._ended_attempts.add(attempt_id)
            return b""
        chunk = answer.raise_for_status().content
        self._offsets[attempt_id] += len(chunk)
        return chunk


def _print_lines(name: str, lines: list[bytes]) -> None:
    # A carriage return starts the line again, as a progress bar expects.
    shown = b"\n".join(line.rstrip(b"\r").rpartition(b"\r")[2] for line in lines)
    text = _CONTROLS.sub("", shown.decode(errors="replace"))
    if lines:
        click.echo(f"{name} | " + text.replace("\n", f"\n{name} | "))
