"""HTTP: authentication, rate limits and faults, in front of the routes."""

from __future__ import annotations

import json
import re
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote, urlsplit

from github_standin import account_routes, check_routes, git_http, issue_routes
from github_standin.auth import App, Caller
from github_standin.records import Json
from github_standin.routing import Answer, Refusal, Request

if TYPE_CHECKING:
    from github_standin.hub import GitHub

_ROUTES = account_routes.routes + check_routes.routes + issue_routes.routes
_APP_PATHS = re.compile(r"/app(/.*)?|/repos/[^/]+/[^/]+/installation")


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, github: GitHub, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.github = github

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # A client that gave up waiting.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def _serve(self) -> None:
        github, url = self.server.github, urlsplit(self.path)
        path = url.path.removeprefix("/api/v3")
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if git_http.PATH.fullmatch(url.path):
            self._send_bytes(*git_http.answer(github, self.command, self.path, self.headers, raw))
            return
        with github.lock:
            try:
                answer = self._answer(path, dict(parse_qsl(url.query)), raw)
            except Refusal as refusal:
                answer = refusal.answer
            github.requests.append((self.command, path, answer.status))
        time.sleep(github.faults.delay_seconds)
        self._send(answer)

    do_GET = do_POST = do_PATCH = do_DELETE = _serve  # noqa: N815

    def _answer(self, path: str, query: dict[str, str], raw: bytes) -> Answer:
        github = self.server.github
        self._apply_faults(path)
        if "User-Agent" not in self.headers:
            raise Refusal(403, "Please make sure your request has a User-Agent header")
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(github, self._caller(path), path, query, self._body(path, raw), headers)
        for method, pattern, handler in _ROUTES:
            if method == self.command and (match := pattern.fullmatch(path)):
                request.parts = {name: unquote(part) for name, part in match.groupdict().items()}
                answer = handler(request)
                if method != "GET" and path.startswith("/repos/") and github.faults.lost_answers:
                    github.faults.lost_answers -= 1
                    raise Refusal(502, "Server Error")
                return answer
        raise Refusal(404, "Not Found")

    def _apply_faults(self, path: str) -> None:
        github = self.server.github
        faults = github.faults
        if faults.down:
            raise Refusal(503, "No server is currently available to service your request.")
        if faults.retry_after is not None:
            wait = {"Retry-After": str(faults.retry_after)}
            raise Refusal(403, "You have exceeded a secondary rate limit.", wait)
        if github.now() >= github.rate_reset:
            faults.rate_remaining, github.rate_reset = faults.rate_limit, github.now() + 3600
        if faults.rate_remaining <= 0:
            raise Refusal(403, "API rate limit exceeded")
        faults.rate_remaining -= 1
        for pattern, status in faults.refused.items():
            if re.search(pattern, f"{self.command} {path}"):
                raise Refusal(status, "Not Found" if status == 404 else "Refused")
        if self.command == "POST" and path.startswith("/repos/"):
            self._count_creation()

    def _count_creation(self) -> None:
        github = self.server.github
        for seconds, most in github.faults.creation_limits.items():
            if len(github.creations) >= most and github.creations[-most] > github.now() - seconds:
                raise Refusal(403, "You have exceeded a secondary rate limit.")
        github.creations.append(github.now())

    def _caller(self, path: str) -> Caller | None:
        github = self.server.github
        scheme, _, token = self.headers.get("Authorization", "").partition(" ")
        if _APP_PATHS.fullmatch(path):
            if scheme.lower() != "bearer" or not (github.app and github.app.signed(token)):
                raise Refusal(401, "A JSON web token could not be decoded")
            return Caller(App.login, "app")
        if not token or path.startswith("/login/"):
            return None
        caller = github.tokens.get(token)
        if caller is None or caller.expires_at <= github.now():
            raise Refusal(401, "Bad credentials")
        return caller

    def _body(self, path: str, raw: bytes) -> Json:
        if path.startswith("/login/") and "json" not in self.headers.get("Content-Type", ""):
            return dict(parse_qsl(raw.decode()))
        try:
            body = json.loads(raw or "{}")
        except ValueError:
            body = None
        if not isinstance(body, dict):
            raise Refusal(400, "Problems parsing JSON")
        return body

    def _send(self, answer: Answer) -> None:
        github = self.server.github
        if isinstance(answer.body, str):
            body, kind = answer.body.encode(), "application/x-www-form-urlencoded"
        else:
            body, kind = json.dumps(answer.body).encode(), "application/json; charset=utf-8"
        headers = {
            "Content-Type": kind,
            "X-RateLimit-Limit": str(github.faults.rate_limit),
            "X-RateLimit-Remaining": str(github.faults.rate_remaining),
            "X-RateLimit-Reset": str(int(github.rate_reset)),
            **answer.headers,
        }
        self._send_bytes(answer.status, headers, body)

    def _send_bytes(self, status: int, headers: dict[str, str], body: bytes) -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are kept in `GitHub.requests` instead."""
