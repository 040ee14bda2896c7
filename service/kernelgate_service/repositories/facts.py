"""Keeping a repository's row right, above all whether it is private."""

from kernelgate_service.context import Service
from kernelgate_service.core.tables import Repository
from kernelgate_service.github import payloads
from kernelgate_service.github.client import Client
from kernelgate_service.github.errors import GitHubRejected, Unavailable


def take_delivery(service: Service, name: str, envelope: payloads.Envelope) -> None:
    with service.database.read() as session:
        known = session.get(Repository, name)
    told = envelope.repository
    private = told.private or envelope.action == "privatized"
    if known and known.private and not private:
        # A late delivery must not make a private repository's results public.
        try:
            private = Client(service.github, name).get().get("private", False) is not False
        except Unavailable:
            private = True
        except GitHubRejected:
            private = envelope.action != "publicized"
    _store(service, known or Repository(name=name), private, told, envelope.installation.id)


def refresh(service: Service, name: str) -> None:
    """Raises Unavailable or GitHubRejected."""
    answer = Client(service.github, name).get()
    if isinstance(answer.get("private"), bool):
        told = payloads.RepositoryFacts.model_validate(answer)
        with service.database.read() as session:
            known = session.get(Repository, name)
        _store(service, known or Repository(name=name), told.private, told, None)


def _store(
    service: Service,
    row: Repository,
    private: bool,
    told: payloads.RepositoryFacts,
    installation_id: int | None,
) -> None:
    before = row.private, row.default_branch, row.installation_id
    after = private, told.default_branch or before[1], installation_id or before[2]
    if after != before:
        row.private, row.default_branch, row.installation_id = after
        with service.database.write() as session:
            session.merge(row)
