"""Checking out a job's commits, with the developer's own remotes and credentials."""

import subprocess
from functools import partial
from pathlib import Path

import click

from kernelgate_cli import checkouts
from kernelgate_cli.errors import CannotRun
from kernelgate_service.core.git.mirror import GitError, MergeConflict, Mirror
from kernelgate_service.web.api.reproduction_format import Source


def check_out(source: Source, target: Path, scratch: Path, checkout: Path | None) -> None:
    """`checkout` lends what objects it has, and is never changed."""
    mirror = Mirror(scratch, f"{source.repository} {source.path}")
    origin = checkouts.origin_of(checkout) if checkout else ""
    if checkout and origin and (checkout / origin).exists():
        origin = str(checkout / origin)
    remotes = [url for url in dict.fromkeys((origin, source.clone_url)) if url]
    if checkout and checkouts.is_whole(checkout):
        _git(scratch, "clone", "--quiet", "--bare", "--shared", "--", checkout, mirror.path)
    elif checkout:
        remotes.append(str(checkout))

    have = partial(_fetched, mirror, remotes, source.repository)
    made: dict[str, str] = {}
    for merge, base, head in source.merges:
        try:
            made[merge] = mirror.pin(
                made.get(head) or have(head), made.get(base) or have(base)
            ).commit
        except (GitError, MergeConflict) as error:
            raise CannotRun(f"cannot merge {head[:12]} into {base[:12]}: {error}") from None
    commit = made.get(source.commit) or have(source.commit)
    if commit != source.commit:
        click.echo("Note: this git made another merge than the service's did.", err=True)
    mirror.git("update-ref", "--no-deref", "HEAD", commit)
    _git(scratch, "clone", "--quiet", "--shared", "--no-checkout", "--", mirror.path, target)
    _git(target, "checkout", "--quiet", "--force", "--detach", commit)
    if remotes:  # Submodules' relative addresses start from it.
        _git(target, "config", "--", "remote.origin.url", source.clone_url or remotes[0])
    if (target / ".gitmodules").exists():
        _git(target, "submodule", "update", "--quiet", "--init", "--recursive")


def _fetched(mirror: Mirror, remotes: list[str], repository: str, commit: str) -> str:
    said = ""
    for url in remotes:
        if mirror.resolve(commit):
            break
        try:
            mirror.fetch(url, [f"+{commit}:refs/wanted/{commit}"])
        except GitError as error:
            said += f"\n{error}"
    if not mirror.resolve(commit):
        raise CannotRun(f"cannot get {commit[:12]}; run this in a checkout of {repository}{said}")
    return commit


def _git(folder: Path, *arguments: str | Path) -> None:
    done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=False)
    if done.returncode:
        raise CannotRun(
            f"git {arguments[0]} failed: {done.stderr.decode(errors='replace').strip()}"
        )
