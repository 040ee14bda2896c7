"""The service's bare copy of a repository: where runs are pinned and workers get their source."""

import fcntl
import hashlib
import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import psutil

from kernelgate_service.core.git import objects

# A folder with an empty file for each pinned commit. As refs, they would slow every fetch: see
# `benchmarks/gate/pins.py`.
PINS = "pinned"
MERGES = "merged"  # A folder that notes what came of each merge. Any note may be removed.
# Git cannot see the pins, so only `upkeep` may collect garbage.
_NO_UPKEEP = {"gc.auto": "0", "maintenance.auto": "false"}
_TIMEOUT_SECONDS = 1800
_DAMAGE = re.compile(r"corrupt|is empty|bad object|invalid object|necessary objects|packed-refs")
_PROGRESS = re.compile(r"(remote: )?(\w+ (objects|deltas|connectivity):|Total )|From | [ *+t-] ")
_SUBMODULE_MODE = "160000"
_MOST_MERGES = 50
# Fixed, so that merging the same two commits always gives the same commit.
_MERGER = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (
        ("NAME", "kernelgate"),
        ("EMAIL", "kernelgate@localhost"),
        ("DATE", "2000-01-01T00:00:00Z"),
    )
}


class GitError(Exception):
    pass


class MergeConflict(Exception):
    def __init__(self, paths: list[str]) -> None:
        super().__init__(f"Merge conflict in {', '.join(paths) or 'unrelated histories'}")
        self.paths = paths


@dataclass(frozen=True)
class Pinned:
    """What a run's jobs check out. It stays in the mirror whatever happens to its branch."""

    commit: str
    tree: str


@dataclass(frozen=True)
class Mirror:
    root: Path
    repository: str

    @cached_property
    def path(self) -> Path:
        name = hashlib.sha256(self.repository.lower().encode()).hexdigest()[:20]
        return self.root / f"{name}.git"

    def fetch(
        self, url: str, refspecs: Sequence[str], config: Mapping[str, str] | None = None
    ) -> None:
        """`config` reaches git through the environment, so it may hold a credential."""
        options = ["--progress", "--force", "--no-tags"]
        # Git would also prune what it fetched by a short name or a commit's id.
        if all(refspec.lstrip("+").startswith("refs/") for refspec in refspecs):
            options.append("--prune")
        arguments, env = ["fetch", *options, "--", url, *refspecs], config_variables(config or {})
        with locked(self.path) as lock:
            if not (self.path / PINS).exists():
                self._repair([], "")
            try:
                _run_while_it_progresses(self.path, arguments, env, lock)
            except GitError as error:
                if not self._repair(refspecs, str(error)):
                    raise
                _run_while_it_progresses(self.path, arguments, env, lock)

    def _repair(self, refspecs: Sequence[str], complaint: str) -> bool:
        """Whether anything was amiss. Refs can be fetched again; pins and sound objects stay."""
        leftovers = remove_stale_locks(self.path)
        unmade = not (self.path / PINS).exists() or "not a git repository" in complaint
        damaged = bool(_DAMAGE.search(complaint))
        if damaged:
            empty = (file for file in self.path.glob("objects/??/*") if not file.stat().st_size)
            for file in (*empty, *self.path.glob("refs/**/*"), self.path / "packed-refs"):
                if file.is_file():
                    file.unlink()
        if unmade:
            (self.path / "HEAD").unlink(missing_ok=True)
            self.git("init", "--quiet", "--bare", "--template=")
            self.git("config", "gc.pruneExpire", "never")
            (self.path / PINS).mkdir(exist_ok=True)
        # Git cannot hold both `fix` and `fix/matmul`, so the host no longer has the older one.
        wanted = [f"{refspec.partition(':')[2]}/" for refspec in refspecs if ":" in refspec]
        in_the_way = [
            ref
            for ref in self.git("for-each-ref", "--format=%(refname)/").split()
            if any(ref != new and (ref.startswith(new) or new.startswith(ref)) for new in wanted)
        ]
        for ref in in_the_way:
            self.git("update-ref", "-d", ref.removesuffix("/"))
        return bool(leftovers or unmade or damaged or in_the_way)

    def resolve(self, revision: str) -> str | None:
        """The commit that `revision` names, if the mirror has it."""
        found = self._object(f"{revision}^{{commit}}")
        return found and found.id

    def author_and_subject(self, commit: str) -> tuple[str, str]:
        headers, _, message = self._commit(commit)[1].partition("\n\n")
        author = re.search(r"^author (.*?) ?<", headers, re.MULTILINE)
        subject = message.strip().partition("\n\n")[0].replace("\n", " ")
        return author[1] if author else "", subject

    def _commit(self, revision: str) -> tuple[str, str]:
        """Its id and its text."""
        found = self._object(f"{revision}^{{commit}}")
        if not (found and found.content):
            raise GitError(f"commit {revision} is not in the mirror")
        return found.id, found.content.decode(errors="replace")

    def _object(self, name: str, limit: int = 8 * 2**20) -> objects.GitObject | None:
        return objects.read(self.path, partial(_environment, self.path), name, limit)

    def pin(self, head: str, base: str | None = None) -> Pinned:
        """`head` merged into `base`, or `head` alone. Raises MergeConflict."""
        commit = head
        if base is not None and not self.is_ancestor(base, head):
            parents = ("-p", base, "-p", head, "-m", f"Merge {head} into {base}")
            tree = self._merged_tree(head, base)
            commit = self.git("commit-tree", "--no-gpg-sign", tree, *parents, env=_MERGER)
        full, text = self._commit(commit)
        (self.path / PINS).mkdir(exist_ok=True)
        (self.path / PINS / full).touch()
        return Pinned(commit, tree=text.split(maxsplit=2)[1])

    def merges_in(self, commit: str) -> list[tuple[str, str, str]]:
        """How `pin` made it: each merge with its base and its head, in the order of making."""
        made: list[tuple[str, str, str]] = []
        pending = [commit]
        while pending and len(made) < _MOST_MERGES:
            shown = self.git("show", "--no-patch", "--format=%H %P%n%ce", pending.pop(), "--")
            ids, _, committer = shown.partition("\n")
            if committer == _MERGER["GIT_COMMITTER_EMAIL"] and ids.count(" ") == 2:
                merge, base, head = ids.split()
                made.insert(0, (merge, base, head))
                pending += [base, head]
        return made

    def unpin(self, commit: str) -> None:
        (self.path / PINS / commit).unlink(missing_ok=True)

    def _merged_tree(self, head: str, base: str) -> str:
        merge = self._run(
            ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", base, head)
        )
        tree, *conflicts = _fields(merge.stdout) or [""]
        if merge.returncode == 0:
            return tree
        if tree or b"unrelated histories" in merge.stderr:
            raise MergeConflict(conflicts)
        if merge.returncode in (128, 129) and self.resolve(head) and self.resolve(base):
            return self._merged_in_checkout(head, base)
        raise GitError(_complaint(merge))

    def _merged_in_checkout(self, head: str, base: str) -> str:
        """For git before 2.38, which cannot merge in a bare repository."""
        with tempfile.TemporaryDirectory() as folder:
            here = {"GIT_DIR": f"{folder}/.git", "GIT_WORK_TREE": folder, **_MERGER}
            self.git("clone", "--quiet", "--shared", "--no-checkout", str(self.path), folder)
            self.git("-C", folder, "checkout", "--quiet", "--detach", base, env=here)
            if self._run(("-C", folder, "merge", "--no-ff", "--no-edit", head), here).returncode:
                unmerged = ("-C", folder, "diff", "--name-only", "-z", "--diff-filter=U")
                raise MergeConflict(_fields(self._run(unmerged, here).stdout))
            self.git("fetch", "--quiet", "--no-tags", folder, "HEAD")
            return self.git("rev-parse", "HEAD^{tree}", env=here)

    def is_ancestor(self, older: str, newer: str) -> bool:
        asked = ("merge-base", "--is-ancestor", older, newer)
        return older == newer or self._run(asked).returncode == 0

    def read_file(self, commit: str, path: str, limit: int = 8 * 2**20) -> bytes | None:
        """None where there is no such file. Raises GitError for one past `limit` bytes."""
        found = self._object(f"{commit}:{os.path.normpath(path)}", limit)
        if found is None or found.kind != "blob":
            self._commit(commit)
            return None
        if found.content is None:
            raise GitError(f"{path} has {found.size:,} bytes; the limit is {limit:,}")
        return found.content

    def list_files(self, commit: str, folder: str) -> list[str]:
        return self.git("ls-tree", "-r", "-z", "--name-only", commit, "--", folder).split("\0")[:-1]

    def changed_files(self, base: str, head: str) -> list[str]:
        """Since they diverged. A renamed file counts under both its names.

        A submodule's name ends in `/`.
        """
        options = ("--raw", "--no-renames", "--ignore-submodules=none", "-z")
        fields = self.git("diff", *options, f"{base}...{head}", "--").split("\0")[:-1]
        return [
            f"{name}/" if _SUBMODULE_MODE in modes[1:].split()[:2] else name
            for modes, name in zip(fields[::2], fields[1::2], strict=True)
        ]

    def tags_of(self, commit: str, most: int) -> dict[str, str]:
        """The newest in its history, each with its own object."""
        asked = ("for-each-ref", f"--merged={commit}", "--sort=-creatordate", f"--count={most}")
        listed = self._run((*asked, "--format=%(refname) %(objectname)", "refs/tags")).stdout
        return dict(line.split(" ") for line in listed.decode(errors="replace").split("\n")[:-1])

    def pack(self, commit: str, have: Sequence[str], tags: Iterable[str] = ()) -> Iterator[bytes]:
        """A thin pack of what `commit` and the objects `tags` need beyond `have`."""
        asked = "".join(f"{sha}\n" for sha in have).encode()
        found = self._run(("cat-file", "--batch-check"), stdin=asked).stdout if have else b""
        known = [line.split()[0] for line in found.decode().splitlines() if " commit " in line]
        command = ["git", "pack-objects", "--quiet", "--revs", "--thin", "--stdout"]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=_environment(self.path)
        ) as packer:
            assert packer.stdin
            assert packer.stdout
            packer.stdin.write(
                "\n".join([commit, *tags, *(f"^{sha}" for sha in known), ""]).encode()
            )
            packer.stdin.close()
            while chunk := packer.stdout.read(2**20):
                yield chunk
        if packer.returncode:
            raise GitError(f"could not pack {commit}")

    def git(self, *arguments: str, env: Mapping[str, str] | None = None) -> str:
        return git(self.path, *arguments, env=env).decode(errors="replace").removesuffix("\n")

    def _run(
        self, arguments: Sequence[str], env: Mapping[str, str] | None = None, stdin: bytes = b""
    ) -> subprocess.CompletedProcess[bytes]:
        return _run(self.path, arguments, env, stdin)


@contextmanager
def locked(repository: Path) -> Iterator[int]:
    """For whoever changes its refs. A git that is given the descriptor holds it while it lives."""
    repository.parent.mkdir(parents=True, exist_ok=True)
    with repository.with_suffix(".lock").open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield file.fileno()
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)


def remove_stale_locks(repository: Path) -> bool:
    """Call it while `locked`: any that are there then were left by a git that was killed."""
    stale = [*repository.glob("*.lock"), *repository.glob("refs/**/*.lock")]
    for file in stale:
        file.unlink()
    return bool(stale)


def _run_while_it_progresses(
    repository: Path, arguments: Sequence[str], env: Mapping[str, str], lock: int
) -> None:
    """A first clone may take hours, so only silence is a reason to give up."""
    with subprocess.Popen(
        ["git", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env={**_environment(repository), **env},
        pass_fds=[lock],
    ) as process:
        heard = 0
        while True:
            try:
                said = process.communicate(timeout=_TIMEOUT_SECONDS)[1]
                break
            except subprocess.TimeoutExpired as waited:
                before, heard = heard, len(waited.stderr or b"")
            if heard == before:
                stuck = psutil.Process(process.pid)
                for each in (*stuck.children(recursive=True), stuck):
                    with suppress(psutil.NoSuchProcess):
                        each.kill()
                raise GitError(f"git {arguments[0]} made no progress in {_TIMEOUT_SECONDS} s")
    if process.returncode:
        lines = re.split("[\r\n]", said.decode(errors="replace"))
        complaint = "\n".join(line for line in lines if line and not _PROGRESS.match(line))
        raise GitError(complaint[-1000:] or f"git exited {process.returncode}")


def git(
    repository: Path, *arguments: str, env: Mapping[str, str] | None = None, stdin: bytes = b""
) -> bytes:
    done = _run(repository, arguments, env, stdin)
    if done.returncode:
        raise GitError(_complaint(done))
    return done.stdout


def _run(
    repository: Path, arguments: Sequence[str], env: Mapping[str, str] | None, stdin: bytes
) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(
            ["git", *arguments],
            input=stdin,
            capture_output=True,
            env={**_environment(repository), **(env or {})},
            timeout=_TIMEOUT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise GitError(f"git {arguments[0]} took over {_TIMEOUT_SECONDS} s") from None


def _environment(repository: Path) -> dict[str, str]:
    return {
        **os.environ,
        **config_variables({}),
        "GIT_DIR": str(repository),
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_HTTP_LOW_SPEED_LIMIT": "1",
        "GIT_HTTP_LOW_SPEED_TIME": "60",
        "LC_ALL": "C",
    }


def config_variables(config: Mapping[str, str]) -> dict[str, str]:
    """`config` as git's environment, with upkeep switched off."""
    # As `git -c` passes it on. Git before 2.31 ignores GIT_CONFIG_COUNT.
    pairs = (
        f"{key}={value}".replace("'", "'\\''") for key, value in (_NO_UPKEEP | {**config}).items()
    )
    return {"GIT_CONFIG_PARAMETERS": " ".join(f"'{pair}'" for pair in pairs)}


def _fields(output: bytes) -> list[str]:
    return [field for field in output.decode(errors="replace").split("\0") if field]


def _complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    return done.stderr.decode(errors="replace").strip()[:1000] or f"git exited {done.returncode}"
