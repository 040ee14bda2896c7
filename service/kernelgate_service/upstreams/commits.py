"""The commits of an upstream repository."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from kernelgate_service.context import Service
from kernelgate_service.core.git.mirror import GitError, MergeConflict
from kernelgate_service.repositories import sources
from kernelgate_service.runs.planned import Dependency, Input
from kernelgate_service.upstreams.errors import Missing, NotAllowed, Unreachable

_log = logging.getLogger(__name__)
_NO_SUCH_REF = re.compile("couldn't find remote ref|not our ref")


def is_commit_id(ref: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{40}([0-9a-f]{24})?", ref))


@contextmanager
def fetching(repository: str) -> Iterator[None]:
    try:
        yield
    except GitError as error:
        # Git's own words may hold the clone URL, so they stay in the service's log.
        _log.warning("upstream %s cannot be fetched: %s", repository, error)
        raise Unreachable("cannot be fetched; the service's log has git's message") from None


def followed_ref(service: Service, wanted: Input) -> str:
    with fetching(wanted.origin):
        return wanted.ref or sources.default_branch(service, wanted.origin)


def fetch_ref(service: Service, repository: str, ref: str) -> tuple[str, str]:
    """Its commit, and its full name. A branch goes before a tag of the same name.

    Raises GitError, or Missing.
    """
    if is_commit_id(ref) or ref.startswith(("refs/heads/", "refs/tags/")):
        candidates = [ref]
    else:
        candidates = [f"refs/heads/{ref}", f"refs/tags/{ref}"]
    for full in candidates:
        landing = f"refs/upstream/{full}" if is_commit_id(full) else full
        try:
            sources.fetch(service, repository, [f"+{full}:{landing}"])
        except GitError as error:
            if not _NO_SUCH_REF.search(str(error)):
                raise
        else:
            return sources.fetched(service, repository, landing), full
    raise Missing(f"cannot be fetched: it has no {ref}")


def pin_source(service: Service, wanted: Input, pulls: Sequence[Dependency]) -> Input:
    """Its ref's tip, with `pulls` merged in."""
    repository, mirror = wanted.origin, service.mirror(wanted.origin)
    with fetching(repository):
        commit = fetch_ref(service, repository, followed_ref(service, wanted))[0]
        mirror.pin(commit)
        for pull in pulls:
            try:
                commit = mirror.pin(pull.head or "", commit).commit
            except MergeConflict as conflict:
                where = "" if wanted.private else f": {conflict}"
                raise NotAllowed(f"cannot take #{pull.number}{where}") from None
    return wanted.model_copy(update={"pinned": commit, "pulls": [p.number for p in pulls]})


def between(service: Service, old: Input, new: Input) -> list[str] | None:
    """Oldest first, without either end. None where the one does not lead to the other."""
    mirror = service.mirror(new.origin)
    if old.pinned == new.pinned or not mirror.is_ancestor(old.pinned or "", new.pinned or ""):
        return None
    span = f"{old.pinned}..{new.pinned}"
    return mirror.git("rev-list", "--first-parent", "--reverse", span, "--").split()[:-1]
