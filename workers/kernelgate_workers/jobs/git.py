"""Checkouts that borrow their objects from a mirror, so that only new commits cross the network."""

import hashlib
import os
import re
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from kernelgate_workers import disk
from kernelgate_workers.errors import Infrastructure, JobFailure
from kernelgate_workers.processes import last_line

_KEPT_COMMITS = 100
_MOST_PACKS = 50  # With fewer, `git gc --auto` would start only to do nothing.
_STALE_SECONDS = 300  # So that a build with dozens of submodules does not ask each host each time.
_NAMES = ("refs/tags", "refs/remotes")
_ORIGIN = '[remote "origin"]\n\turl = "{url}"\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n'
_LFS_FILTER = ("filter.lfs.process=git-lfs filter-process", "filter.lfs.required=true")
_locks: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)


class GitError(Exception):
    pass


def folder_name(address: str) -> str:
    return hashlib.sha256(address.encode(errors="replace")).hexdigest()[:24]


def environment(repository: Path) -> dict[str, str]:
    """No hook, filter or credential of this machine's is applied to a stranger's files."""
    kept = ("PATH", "LD_LIBRARY_PATH", "DEVELOPER_DIR")
    return {
        **{name: os.environ[name] for name in kept if name in os.environ},
        "GIT_DIR": str(repository),
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_TERMINAL_PROMPT": "0",
    }


def git(repository: Path, *arguments: str, stdin: bytes = b"") -> str:
    done = subprocess.run(
        ["git", *arguments],
        cwd=repository.parent,
        env=environment(repository),
        input=stdin,
        capture_output=True,
        start_new_session=True,  # Ctrl-C is for the worker, which hands the job back.
    )
    if done.returncode:
        raise GitError(last_line(done.stderr.decode(errors="replace")))
    return os.fsdecode(done.stdout)


def large_files(folder: Path) -> list[str]:
    """Those of a checkout that Git LFS keeps."""
    return git(folder / ".git", "ls-files", "-z", "--", ":(attr:filter=lfs)").split("\0")[:-1]


def folders(checkout: Path) -> dict[str, str | None]:
    """By path, at every depth. A submodule's has its commit."""
    listed = git(checkout / ".git", "ls-tree", "-r", "-d", "-z", "HEAD").split("\0")[:-1]
    entries = (re.split("[ \t]", entry, maxsplit=3) for entry in listed)
    return {path: sha if kind == "commit" else None for _, kind, sha, path in entries}


class Mirror:
    """A bare repository. A ref under `refs/held` says that it has the whole of that commit."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lock = _locks[path]
        self._held = path / "refs" / "held"
        self._names_fetched = path / "names-fetched"

    def hold(self, commit: str, fetch: Callable[[], None], also: Iterable[str] = ()) -> set[str]:
        """Calls `fetch` only if the commit is new here, or one of the objects `also`.

        Returns those of `also` that even that did not bring.
        """
        also = set(also) - {commit}
        with self.lock:
            if (self._held / commit).exists() and not self._missing(also):
                return set()
            if not (self.path / "HEAD").exists():
                _create(self.path, "ref: refs/heads/main", commit, bare=True)
            fetch()
            self._hold(commit)
            return self._missing(also)

    def check_out(self, commit: str, folder: Path, url: str, refs: Mapping[str, str]) -> None:
        """As a clone of `url` that has those `refs`."""
        repository = folder / ".git"
        _create(repository, commit, commit, bare=False)
        (repository / "objects/info/alternates").write_text(f"{self.path / 'objects'}\n")
        listed = "".join(f"{target} {name}\n" for name, target in refs.items())
        (repository / "packed-refs").write_bytes(os.fsencode(listed))
        if url:
            quoted = url.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
            with (repository / "config").open("ab") as config:
                config.write(os.fsencode(_ORIGIN.format(url=quoted)))
        try:
            git(repository, "read-tree", "--reset", "-u", "HEAD")
        except GitError as error:
            self._drop_if_damaged()
            raise JobFailure(f"{commit[:12]} cannot be checked out: {error}") from None

    def fill_in(self, folder: Path, large: Sequence[str]) -> None:
        """Replaces Git LFS's pointers with their files, which this mirror has."""
        repository, paths = folder / ".git", os.fsencode("".join(f"{name}\0" for name in large))
        for name in large:
            (folder / name).unlink()
        filtered = [word for each in _LFS_FILTER for word in ("-c", each)]
        filtered += ["-c", f"lfs.storage={self.path / 'lfs'}"]
        try:
            git(repository, *filtered, "checkout-index", "-u", "-z", "--stdin", stdin=paths)
            # The job's own git may have no LFS, and would see each of them as changed.
            git(repository, "update-index", "--assume-unchanged", "-z", "--stdin", stdin=paths)
        except GitError as error:
            raise JobFailure(f"Its Git LFS files cannot be checked out: {error}") from None
        disk.remove(repository / "hooks")

    def has(self, commit: str) -> bool:
        return not self._missing([f"{commit}^{{commit}}"])

    def names(self) -> dict[str, str]:
        """The branches and tags that it fetched."""
        listed = git(self.path, "for-each-ref", "--format=%(refname) %(objectname)", *_NAMES)
        return dict(line.split(" ") for line in listed.split("\n")[:-1])

    @property
    def has_names(self) -> bool:
        return self._names_fetched.exists()

    @property
    def names_are_stale(self) -> bool:
        return (
            not self.has_names or time.time() - self._names_fetched.stat().st_mtime > _STALE_SECONDS
        )

    def note_names_fetched(self) -> None:
        self._names_fetched.touch()

    def _missing(self, names: Collection[str]) -> set[str]:
        asked = "".join(f"{name}\n" for name in names).encode()
        found = git(self.path, "cat-file", "--batch-check", stdin=asked) if names else ""
        return {line.split()[0] for line in found.splitlines() if line.endswith(" missing")}

    def commits(self) -> list[str]:
        """Newest first."""
        refs = sorted(self._held.glob("*"), key=lambda ref: ref.stat().st_mtime, reverse=True)
        return [ref.name for ref in refs if not ref.suffix]

    def add_pack(self, chunks: Iterable[bytes]) -> None:
        with subprocess.Popen(
            ["git", "index-pack", "--stdin", "--fix-thin"],
            cwd=self.path,
            env=environment(self.path),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
        ) as indexer:
            assert indexer.stdin
            with suppress(BrokenPipeError):
                for chunk in chunks:
                    indexer.stdin.write(chunk)
            complaint = indexer.communicate()[1].decode(errors="replace")
        if indexer.returncode:
            for unfinished in self.path.glob("objects/pack/tmp_*"):
                unfinished.unlink()
            self._drop_if_damaged()
            raise Infrastructure(f"The source could not be stored: {last_line(complaint)}")

    def _hold(self, commit: str) -> None:
        disk.remove(self._held / f"{commit}.lock")  # Left by a worker that was killed.
        try:
            git(self.path, "update-ref", f"refs/held/{commit}", commit)
        except GitError as error:
            self._drop_if_damaged()
            raise Infrastructure(f"The git mirror lacks {commit[:12]}: {error}") from None
        for old in self.commits()[_KEPT_COMMITS:]:
            (self._held / old).unlink()
        if sum(1 for _ in self.path.glob("objects/pack/*.pack")) > _MOST_PACKS or self._is_loose:
            with suppress(GitError):
                git(self.path, "gc", "--auto", "--quiet")

    @property
    def _is_loose(self) -> bool:
        """A submodule's fetch leaves loose objects. Git too samples this one folder."""
        return (self.path / "objects/17").exists()

    def _drop_if_damaged(self) -> None:
        try:
            git(self.path, "fsck", "--no-dangling", "--connectivity-only")
        except GitError as error:
            disk.remove(self.path)
            raise Infrastructure(f"The git mirror was damaged and is dropped: {error}") from None


def _create(repository: Path, head: str, commit: str, bare: bool) -> None:
    """What `git init` would write, without the cost of a process."""
    for folder in ("objects/info", "objects/pack", "refs/heads"):
        (repository / folder).mkdir(parents=True, exist_ok=True)
    sha256 = len(commit) == 64
    config = f"[core]\n\trepositoryformatversion = {sha256:d}\n\tbare = {bare:d}\n"
    config += "[extensions]\n\tobjectformat = sha256\n" * sha256
    config += "[gc]\n\tpackRefs = false\n\tautoDetach = false\n" * bare
    (repository / "config").write_text(config)
    (repository / "HEAD").write_text(f"{head}\n")
