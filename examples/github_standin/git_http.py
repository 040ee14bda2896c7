"""Fetching over HTTP. A private repository wants a token, as the password of Basic auth."""

from __future__ import annotations

import base64
import gzip
import os
import re
import subprocess
import time
from email.message import Message
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from github_standin.hub import GitHub

PATH = re.compile(r"/([^/]+/[^/]+)\.git/(info/refs|git-upload-pack)")


def answer(
    github: GitHub, method: str, address: str, headers: Message, body: bytes
) -> tuple[int, dict[str, str], bytes]:
    path, _, query = address.partition("?")
    repository = github.repositories.get(path[1:].rpartition(".git/")[0].lower())
    if repository is None or (repository.private and not _signed_in(github, headers)):
        return 401, {"WWW-Authenticate": 'Basic realm="GitHub"'}, b""
    time.sleep(github.faults.git_delays.get(repository.name, 0))
    variables = {
        "GIT_PROJECT_ROOT": str(github.folder),
        "GIT_HTTP_EXPORT_ALL": "1",
        "GIT_PROTOCOL": headers.get("Git-Protocol", ""),
        "REQUEST_METHOD": method,
        "PATH_INFO": path,
        "QUERY_STRING": query,
        "CONTENT_TYPE": headers.get("Content-Type", ""),
    }
    asked = gzip.decompress(body) if headers.get("Content-Encoding") == "gzip" else body
    said = subprocess.check_output(["git", "http-backend"], input=asked, env=os.environ | variables)
    head, _, content = said.partition(b"\r\n\r\n")
    fields = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
    return int(fields.pop("Status", "200")[:3]), fields, content


def _signed_in(github: GitHub, headers: Message) -> bool:
    scheme, _, login = headers.get("Authorization", "").partition(" ")
    token = base64.b64decode(login).decode().partition(":")[2] if scheme == "Basic" else ""
    return token in github.tokens and github.tokens[token].expires_at > github.now()
