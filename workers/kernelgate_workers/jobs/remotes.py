"""What a worker fetches from a host other than the service: submodules, and Git LFS's files."""

import os
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn
from urllib.parse import unquote

from kernelgate_workers import processes
from kernelgate_workers.config import JobSettings
from kernelgate_workers.errors import Infrastructure, JobFailure
from kernelgate_workers.jobs import git

_FETCH_SECONDS = 86400  # A first clone may be huge. The job's deadline ends one that hangs.
_REFRESH_SECONDS = 120
_NETWORK_VARIABLES = re.compile(r"(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|SSH_AUTH_SOCK")
# `scheme://host`, `user@host:`, or nothing for a path on this machine.
_ORIGIN = re.compile(r"file://|[a-z][a-z0-9+]*://[^/]+|[^/:]+:|")
_NAMES = ("+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*")
# The host answered that it has no such thing. A private repository answers by asking for a login.
_NOT_THERE = re.compile(
    r"not found|does not (exist|appear to be)|could not read Username|Authentication failed"
    r"|credentials for|error: 40[14]|\[40[14]\]|missing object|Permission denied \(",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Remote:
    url: str
    mirror: git.Mirror
    settings: JobSettings
    watch: Callable[[], None]

    def fetch(self, commit: str) -> None:
        """That commit, and every branch and tag."""
        if said := self._fetch("--prune", "--", self.url, *_NAMES):
            self._blame(f"Submodule {self.url}", said)
        self.mirror.note_names_fetched()
        if self.mirror.has(commit):
            return
        # Not every server hands out a commit by its name.
        said = self._fetch("--", self.url, commit)
        if said and (said := self._fetch("--", self.url, "+refs/*:refs/fetched/*")):
            self._blame(f"Submodule {self.url}", said)
        if not self.mirror.has(commit):
            raise JobFailure(f"Submodule {self.url} has no commit {commit}.")

    def refresh(self) -> str:
        """Branches and tags. Returns git's complaint, if any: the last ones will do meanwhile."""
        said = self._fetch("--prune", "--", self.url, *_NAMES, seconds=_REFRESH_SECONDS)
        if said and not self.mirror.has_names:
            self._blame(f"Submodule {self.url}", said)
        self.mirror.note_names_fetched()
        return processes.last_line(said)

    def fetch_large_files(self, commit: str, lfs_url: str) -> None:
        server = ["-c", f"lfs.url={lfs_url}"] if lfs_url else []
        command = ["-c", f"remote.origin.url={self.url}", *server, "lfs", "fetch", "origin", commit]
        if said := self._git(command, _FETCH_SECONDS):
            self._blame(f"The Git LFS files of {self.url}", said)

    def _fetch(self, *arguments: str, seconds: float = _FETCH_SECONDS) -> str:
        return self._git(["fetch", "--quiet", "--no-tags", "--no-auto-gc", *arguments], seconds)

    def _git(self, arguments: list[str], seconds: float) -> str:
        """What it said, if it failed."""
        env = git.environment(self.mirror.path)
        env |= {k: v for k, v in os.environ.items() if _NETWORK_VARIABLES.fullmatch(k)}
        env |= {"GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh", "LC_ALL": "C"}
        env |= {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "120"}
        # Git before 2.32 ignores GIT_CONFIG_GLOBAL.
        own = ["-c", f"include.path={self.settings.git_config}"] if self.settings.git_config else []
        code, said = processes.capture(["git", *own, *arguments], env, seconds, self.watch)
        return "" if code == 0 else said or f"git exited with {code}"

    def _blame(self, what: str, said: str) -> NoReturn:
        whose = JobFailure if _NOT_THERE.search(said) else Infrastructure
        raise whose(f"{what} cannot be fetched: {said[:1000]}")


def resolve(parent_url: str, address: str) -> str:
    """An address that starts with `./` or `../` is relative to the parent's."""
    if not address.startswith(("./", "../")):
        return address
    origin = _origin(parent_url)
    return origin + posixpath.normpath(f"{parent_url.removeprefix(origin)}/{address}")


def is_allowed(url: str, clone_url: str, prefixes: list[str]) -> bool:
    """Under a listed prefix, or on the repository's own host."""
    if ".." in unquote(url).split("/"):
        return False
    own, its = (_origin(each).removeprefix("file://") for each in (clone_url, url))
    return url.startswith(tuple(prefixes)) or (bool(clone_url) and own == its)


def _origin(url: str) -> str:
    match = _ORIGIN.match(url)
    return match[0] if match else ""
