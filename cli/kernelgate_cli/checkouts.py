"""Asking git about the user's own checkout."""

import os
import subprocess
from pathlib import Path

import click

from kernelgate_cli.errors import CannotRun


def commit_in(folder: Path, ref: str) -> tuple[Path, str]:
    """The checkout's top folder, and the commit that `ref` names there."""
    top = _ask(folder, "rev-parse", "--show-toplevel") or _ask(
        folder, "rev-parse", "--absolute-git-dir"
    )
    if not top:
        raise CannotRun(f"{folder.resolve()} is not a git repository")
    commit = _ask(folder, "rev-parse", "--verify", "--quiet", f"{ref.lstrip('-')}^{{commit}}")
    if not commit or ref.startswith("-"):
        raise CannotRun(f"{top} has no commit {ref!r}")
    if ref == "HEAD" and _ask(folder, "status", "--porcelain", "--untracked-files=no"):
        click.echo("Note: uncommitted changes are not part of this run.", err=True)
    return Path(top), commit


def top_of(folder: Path) -> Path | None:
    return Path(top) if (top := _ask(folder, "rev-parse", "--show-toplevel")) else None


def tracked_files(folder: Path) -> list[str] | None:
    """None unless it is a checkout's top. A submodule's name ends in `/`."""
    if not (folder / ".git").exists():
        return None
    entries = (e.partition("\t") for e in _ask(folder, "ls-files", "-z", "--stage").split("\0"))
    return [name + "/" * about.startswith("160000") for about, _, name in entries if name]


def is_whole(checkout: Path) -> bool:
    """False for a shallow or a partial clone."""
    shallow = _ask(checkout, "rev-parse", "--is-shallow-repository") == "true"
    return not (shallow or _ask(checkout, "config", "--get-regexp", r"^remote\..*\.promisor$"))


def working_tree(checkout: Path) -> str:
    """A commit of the files that git tracks, as they are now. The checkout does not change."""
    identity = ("-c", "user.name=kernelgate", "-c", "user.email=kernelgate@localhost")
    if _ask(checkout, "ls-files", "--others", "--exclude-standard", "--directory"):
        click.echo("Note: files that git does not track are left out; `git add` them.", err=True)
    stashed = _git(checkout, *identity, "stash", "create")
    if stashed is None:
        raise CannotRun(f"git cannot take a snapshot of {checkout}; commit the changes first")
    return stashed.decode().strip() or commit_in(checkout, "HEAD")[1]


def origin_of(folder: Path) -> str:
    return _ask(folder, "config", "--get", "remote.origin.url")


def file_at(folder: Path, commit: str, path: str) -> bytes | None:
    return _git(folder, "cat-file", "blob", f"{commit}:{path}")


def _ask(folder: Path, *arguments: str) -> str:
    return os.fsdecode(_git(folder, *arguments) or b"").strip()


def _git(folder: Path, *arguments: str) -> bytes | None:
    try:
        done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, check=False)
    except FileNotFoundError:
        raise CannotRun("kernelgate needs git, and there is none on PATH") from None
    return None if done.returncode else done.stdout
