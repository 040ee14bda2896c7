"""Which jobs may take an input that not everyone can see."""

from contextlib import suppress
from urllib.parse import urlsplit

from kernelgate_service.context import Service
from kernelgate_service.core.settings import FILE_NAME, RepositorySettings
from kernelgate_service.core.tables import Repository
from kernelgate_service.github import errors as github
from kernelgate_service.repositories import facts
from kernelgate_service.runs.planned import Input
from kernelgate_service.runs.tables import Attempt, Job
from kernelgate_service.upstreams.errors import NotAllowed, Unreachable

_LOOPBACK = ("127.0.0.1", "::1")


def private_without_github(service: Service) -> bool:
    """With no GitHub to ask, results are open only where nobody else can reach the service."""
    return urlsplit(service.public_url).hostname not in _LOOPBACK


def is_private(service: Service, repository: str) -> bool:
    """Raises Unreachable while that cannot be learnt."""

    def stored() -> Repository | None:
        with service.database.read() as session:
            return session.get(Repository, repository)

    known = stored()
    if known is None and service.settings.github and service.settings.repository(repository):
        try:
            with suppress(github.GitHubRejected):
                facts.refresh(service, repository)
        except github.Unavailable:
            raise Unreachable(
                "cannot be fetched: GitHub does not say whether it is private"
            ) from None
        known = stored()
    if known is None:
        return bool(service.settings.github) or private_without_github(service)
    return known.private


def is_shared(service: Service, upstream: RepositorySettings, taker: str) -> bool:
    named = taker.lower() in map(str.lower, [upstream.name, *upstream.shared_with])
    return named or not is_private(service, upstream.name)


def open_upstream(service: Service, wanted: Input, taker: str) -> Input:
    """With the repository as the configuration spells it, and whether it is private."""
    upstream = service.settings.repository(wanted.repository or "")
    if upstream is None:
        raise NotAllowed(f"is from a repository that {FILE_NAME} does not list")
    if not is_shared(service, upstream, taker):
        raise NotAllowed(f"is private, and {FILE_NAME} does not have {taker} in its shared_with")
    private = upstream.name != taker and is_private(service, upstream.name)
    return wanted.model_copy(update={"repository": upstream.name, "private": private})


def check_taker(service: Service, job: Job, pin: Input) -> None:
    """Raises NotAllowed if the job's logs, artifacts or author could give a private input away."""
    if not pin.private:
        return
    if not job.run.trusted:
        raise NotAllowed("is private, and untrusted code gets nothing private")
    with service.database.read() as session:
        maker = session.get_one(Attempt, pin.attempt_id).job if pin.attempt_id else None
    if maker and maker.private and not (job.private and job.pool == maker.pool):
        raise NotAllowed(
            f"is made by a private job, so only private jobs of {maker.pool} may take it"
        )
    if not (job.private or is_private(service, job.run.repository)):
        raise NotAllowed(
            f"is private and {job.run.repository} is public, so this job must be private"
        )
