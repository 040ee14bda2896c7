"""The job's commit, from the service, and its submodules, from where they live."""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pathspec

from kernelgate_workers import disk
from kernelgate_workers.config import JobSettings
from kernelgate_workers.errors import JobFailure
from kernelgate_workers.jobs import git
from kernelgate_workers.jobs.kept import Kept
from kernelgate_workers.jobs.lease import Lease
from kernelgate_workers.jobs.remotes import Remote, is_allowed, resolve
from kernelgate_workers.protocol.messages import Assignment, SourceRequest

_MAX_NESTING = 8


@dataclass
class Checkout:
    assignment: Assignment
    lease: Lease
    mirrors: Path
    settings: JobSettings
    workspace: Path
    say: Callable[[str], None]
    route: str = "source"
    kept: Kept | None = None

    def into(self, folder: Path) -> None:
        job, mirror = self.assignment, git.Mirror(self.mirrors / "main.git")
        missing = mirror.hold(
            job.commit, partial(self._fetch_from_service, mirror), job.refs.values()
        )
        refs = {name: target for name, target in job.refs.items() if target not in missing}
        self._check_out(self._remote(job.clone_url, mirror), job.commit, refs, folder, 0)

    def _fetch_from_service(self, mirror: git.Mirror) -> None:
        def fetch() -> None:
            request = SourceRequest(have=mirror.commits(), tags=True)
            with self.lease.stream("POST", self.route, request) as response:
                mirror.add_pack(self.lease.watched(response.iter_bytes()))

        self.lease.insist(fetch, self.lease.check)

    def _remote(self, url: str, mirror: git.Mirror) -> Remote:
        return Remote(url, mirror, self.settings, self.lease.check)

    def _check_out(
        self, remote: Remote, commit: str, refs: dict[str, str], folder: Path, depth: int
    ) -> None:
        if self.kept:
            folders = self.kept.check_out(remote.mirror, commit, folder, remote.url, refs)
        else:
            remote.mirror.check_out(commit, folder, remote.url, refs)
            folders = git.folders(folder)
        if self.assignment.lfs and (large := git.large_files(folder)):
            remote.fetch_large_files(commit, self._lfs_url(folder))
            remote.mirror.fill_in(folder, large)
        if os.path.lexists(folder / ".gitmodules"):
            for name, path, address, pinned in _submodules(folder / ".git", folders):
                if self._is_wanted(folder / path):
                    url = resolve(remote.url, address)
                    self._add_submodule(url, pinned, folder, path, depth + 1)
                    git.git(folder / ".git", "config", "--", f"submodule.{name}.url", url)

    def _is_wanted(self, submodule: Path) -> bool:
        path, wanted = submodule.relative_to(self.workspace).as_posix(), self.assignment.submodules
        if wanted is None:
            return True
        for pattern in reversed(wanted):
            spec = pathspec.GitIgnoreSpec.from_lines([pattern.removeprefix("!")])
            if spec.match_file(f"{path}/\0"):
                if not pattern.startswith("!"):
                    return True
                break
        self.say(f"the submodule {path} is left out")
        return False

    def _add_submodule(self, url: str, commit: str, parent: Path, path: str, depth: int) -> None:
        self.lease.check()
        self._allow(f"Submodule {path}", url)
        if depth > _MAX_NESTING:
            raise JobFailure(f"Submodule {path} is nested more than {_MAX_NESTING} deep.")
        if not disk.inside(parent, parent / path):
            raise JobFailure(f"Submodule {path} lies outside the workspace.")
        mirror = git.Mirror(self.mirrors / f"{git.folder_name(url)}.git")
        remote = self._remote(url, mirror)
        mirror.hold(commit, partial(remote.fetch, commit))
        with mirror.lock:
            if mirror.names_are_stale and (complaint := remote.refresh()):
                self.say(f"the submodule {path} has the tags of an earlier fetch: {complaint}")
            refs = mirror.names()
        self._check_out(remote, commit, refs, parent / path, depth)

    def _lfs_url(self, folder: Path) -> str:
        with suppress(git.GitError):
            url = git.git(folder / ".git", "config", "--blob", "HEAD:.lfsconfig", "lfs.url").strip()
            self._allow(".lfsconfig", url)
            return url
        return ""

    def _allow(self, what: str, url: str) -> None:
        if not is_allowed(url, self.assignment.clone_url, self.settings.submodule_urls):
            raise JobFailure(f"{what}: this worker's submodule_urls rule out {url}.")


def _submodules(
    repository: Path, folders: dict[str, str | None]
) -> list[tuple[str, str, str, str]]:
    """Each one's name, path, address and commit."""
    try:
        listed = git.git(repository, "config", "-z", "--list", "--blob", "HEAD:.gitmodules")
    except git.GitError as error:
        raise JobFailure(f".gitmodules cannot be read: {error}") from None
    declared: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for entry in listed.split("\0"):
        if match := re.fullmatch(r"submodule\.([^\n]+)\.(\w+)\n(.*)", entry, re.DOTALL):
            declared[match[1]][match[2]] = match[3]
    commits = {path: commit for path, commit in folders.items() if commit}
    return [
        (name, keys["path"], keys["url"], commits.pop(keys["path"]))
        for name, keys in declared.items()
        if keys.get("path") in commits and "url" in keys and keys.get("update") != "none"
    ]
