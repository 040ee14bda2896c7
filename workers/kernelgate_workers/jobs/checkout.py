"""The job's commit, from the service, and its submodules, from where they live."""

import os
import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from kernelgate_workers import disk, processes
from kernelgate_workers.config import JobSettings
from kernelgate_workers.errors import JobFailure
from kernelgate_workers.jobs import git
from kernelgate_workers.jobs.lease import Lease
from kernelgate_workers.protocol.messages import Assignment, SourceRequest

_MAX_NESTING = 8
_FETCH_SECONDS = 3600
_NETWORK_VARIABLES = re.compile(r"(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|SSH_AUTH_SOCK")
# `scheme://host`, `user@host:`, or nothing for a path on this machine.
_ORIGIN = re.compile(r"file://|[a-z][a-z0-9+]*://[^/]+|[^/:]+:|")


@dataclass
class Checkout:
    assignment: Assignment
    lease: Lease
    mirrors: Path
    settings: JobSettings
    route: str = "source"

    def into(self, workspace: Path) -> None:
        mirror = git.Mirror(self.mirrors / "main.git")
        mirror.check_out(self.assignment.commit, workspace, self._fetch_from_service)
        self._add_submodules(workspace, self.assignment.clone_url, 1)

    def _fetch_from_service(self, mirror: git.Mirror) -> None:
        def fetch() -> None:
            request = SourceRequest(have=mirror.commits())
            with self.lease.stream("POST", self.route, request) as response:
                mirror.add_pack(self.lease.watched(response.iter_bytes()))

        self.lease.insist(fetch, self.lease.check)

    def _add_submodules(self, folder: Path, parent_url: str, depth: int) -> None:
        if not os.path.lexists(folder / ".gitmodules"):
            return
        for name, path, address, commit in _submodules(folder / ".git"):
            self.lease.check()
            url = resolve(parent_url, address)
            if not is_allowed(url, self.assignment.clone_url, self.settings.submodule_urls):
                raise JobFailure(f"Submodule {path}: this worker's submodule_urls rule out {url}.")
            if depth > _MAX_NESTING:
                raise JobFailure(f"Submodule {path} is nested more than {_MAX_NESTING} deep.")
            if not disk.inside(folder, folder / path):
                raise JobFailure(f"Submodule {path} lies outside the workspace.")
            mirror = git.Mirror(self.mirrors / f"{git.folder_name(url)}.git")
            mirror.check_out(commit, folder / path, partial(self._fetch, url, commit))
            git.git(folder / ".git", "config", "--", f"submodule.{name}.url", url)
            self._add_submodules(folder / path, url, depth + 1)

    def _fetch(self, url: str, commit: str, mirror: git.Mirror) -> None:
        env = git.environment(mirror.path)
        env |= {k: v for k, v in os.environ.items() if _NETWORK_VARIABLES.fullmatch(k)}
        env["GIT_ALLOW_PROTOCOL"] = "file:git:http:https:ssh"
        env["GIT_CONFIG_GLOBAL"] = str(self.settings.git_config or os.devnull)
        fetch = ["git", "fetch", "--quiet", "--no-tags", "--no-auto-gc", "--", url]
        # Not every server hands out a commit by its name.
        for wanted in (commit, "+refs/*:refs/fetched/*"):
            code, said = processes.capture([*fetch, wanted], env, _FETCH_SECONDS, self.lease.check)
            if code == 0:
                break
        else:
            raise JobFailure(f"Submodule {url} cannot be fetched: {said[:1000]}")
        try:
            git.git(mirror.path, "cat-file", "-e", f"{commit}^{{commit}}")
        except git.GitError:
            raise JobFailure(f"Submodule {url} has no commit {commit}.") from None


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


def _submodules(repository: Path) -> list[tuple[str, str, str, str]]:
    """Each one's name, path, address and commit."""
    try:
        listed = git.git(repository, "config", "-z", "--list", "--blob", "HEAD:.gitmodules")
    except git.GitError as error:
        raise JobFailure(f".gitmodules cannot be read: {error}") from None
    declared: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for entry in listed.split("\0"):
        if match := re.fullmatch(r"submodule\.([^\n]+)\.(\w+)\n(.*)", entry, re.DOTALL):
            declared[match[1]][match[2]] = match[3]
    index = git.git(repository, "ls-files", "-z", "--stage").split("\0")
    links = (re.fullmatch(r"160000 (\w+) 0\t(.+)", entry, re.DOTALL) for entry in index)
    commits = {link[2]: link[1] for link in links if link}
    return [
        (name, keys["path"], keys["url"], commits.pop(keys["path"]))
        for name, keys in declared.items()
        if keys.get("path") in commits and "url" in keys and keys.get("update") != "none"
    ]
