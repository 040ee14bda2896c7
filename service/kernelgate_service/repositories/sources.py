"""Fetching a served repository into its mirror, with GitHub's credential where it applies."""

import base64
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

from kernelgate_service.context import Service
from kernelgate_service.core.git import objects
from kernelgate_service.core.git.mirror import GitError, config_variables
from kernelgate_service.core.tables import Repository
from kernelgate_service.github.client import Client
from kernelgate_service.github.errors import GitHubRejected, Unavailable
from kernelgate_service.pipelines.loading import load_pipeline
from kernelgate_service.pipelines.pipeline import Pipeline
from kernelgate_service.runs.fleet.pools import known_pools

_TAGS = "+refs/tags/*:refs/tags/*"
_Answer = TypeVar("_Answer")
_done: ContextVar[dict[object, Any]] = ContextVar("done")


@contextmanager
def fetching_once() -> Iterator[None]:
    """For work that was all due beforehand: what git has said since then is fresh enough."""
    token = _done.set({})
    try:
        with objects.keeping_readers():
            yield
    finally:
        _done.reset(token)


def once(ask: Callable[[Service, str], _Answer], service: Service, repository: str) -> _Answer:
    """Within `fetching_once`, the first answer stands."""
    done: dict[object, _Answer] = _done.get({})
    if (ask, repository) not in done:
        done[ask, repository] = ask(service, repository)
    return done[ask, repository]


def fetch(service: Service, repository: str, refspecs: Sequence[str]) -> None:
    """With every tag, since builds take their version from them. Raises GitError."""
    done = _done.get({})
    if wanted := [each for each in dict.fromkeys(refspecs) if (repository, each) not in done]:
        url = _clone_url(service, repository)
        credential = _credential(service, repository, url)
        service.mirror(repository).fetch(url, [*wanted, _TAGS], credential)
        done.update(dict.fromkeys((repository, each) for each in wanted))


def branch_refspec(branch: str) -> str:
    if re.search(r"[\x00-\x20~^:?*\[\\]", branch) or not branch:
        raise GitError(f"{branch[:100]!r} is not a branch name")
    return f"+refs/heads/{branch}:refs/heads/{branch}"


def fetch_branch(service: Service, repository: str, branch: str) -> str:
    """Returns its tip."""
    fetch(service, repository, [branch_refspec(branch)])
    return fetched(service, repository, f"refs/heads/{branch}")


def fetched(service: Service, repository: str, revision: str) -> str:
    commit = service.mirror(repository).resolve(revision)
    if commit is None:
        raise GitError(f"{repository} has no {revision}")
    return commit


def default_branch(service: Service, repository: str) -> str:
    with service.database.read() as session:
        known = session.get(Repository, repository)
    return (known and known.default_branch) or ask_default_branch(service, repository)


def ask_default_branch(service: Service, repository: str) -> str:
    listing = _list_remote(service, repository, "HEAD")
    if match := re.match(r"ref: refs/heads/(\S+)\tHEAD", listing):
        return match[1]
    raise GitError(f"{repository} has no default branch")


def remote_refs(service: Service, repository: str, pattern: str) -> dict[str, str]:
    """Each one's commit, with nothing fetched."""
    lines = _list_remote(service, repository, pattern).splitlines()
    return {ref: commit for commit, _, ref in (line.partition("\t") for line in lines)}


def _list_remote(service: Service, repository: str, pattern: str) -> str:
    url = _clone_url(service, repository)
    env = config_variables(_credential(service, repository, url))
    return service.mirror(repository).git("ls-remote", "--symref", "--", url, pattern, env=env)


def pipeline_at(service: Service, repository: str, commit: str) -> Pipeline:
    """Raises PipelineError, also for a pool that nobody serves."""
    return load_pipeline(service.mirror(repository), commit, once(_pools, service, repository))


def _pools(service: Service, _repository: str) -> Collection[str]:
    with service.database.read() as session:
        return known_pools(session, service.settings)


def _clone_url(service: Service, repository: str) -> str:
    settings = service.settings.repository(repository)
    if settings is None:
        raise GitError(f"{repository} is not among the configuration's repositories")
    return settings.clone_url


def _credential(service: Service, repository: str, url: str) -> dict[str, str]:
    """Only GitHub's own host is shown the token. A public repository can do without it."""
    github = service.settings.github
    if github and url.startswith(f"{github.web_url}/"):
        with suppress(Unavailable, GitHubRejected):
            login = f"x-access-token:{Client(service.github, repository).token()}"
            header = f"Authorization: Basic {base64.b64encode(login.encode()).decode()}"
            return {f"http.{github.web_url}/.extraHeader": header}
    return {}
