"""Keeping a repository's row right, above all whether it is private."""

from sqlalchemy import update

from kernelgate_service.context import Service
from kernelgate_service.core.database.base import insert_unless_there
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
    _store(service, name, known, private, told, envelope.installation.id)


def refresh(service: Service, name: str) -> None:
    """Raises Unavailable or GitHubRejected."""
    with service.database.read() as session:
        known = session.get(Repository, name)
    answer = Client(service.github, name).get()
    if isinstance(answer.get("private"), bool):
        told = payloads.RepositoryFacts.model_validate(answer)
        _store(service, name, known, told.private, told, None)


def _store(
    service: Service,
    name: str,
    known: Repository | None,
    private: bool,
    told: payloads.RepositoryFacts,
    installation_id: int | None,
) -> None:
    """Only what differs from `known`, since other lanes store their deliveries' facts too."""
    facts: dict[str, object] = {
        "default_branch": told.default_branch,
        "installation_id": installation_id,
    }
    facts = {key: value for key, value in facts.items() if value} | {"private": private}
    if news := {key: value for key, value in facts.items() if getattr(known, key, None) != value}:
        with service.database.write() as session:
            session.execute(insert_unless_there(session, Repository).values(name=name))
            session.execute(update(Repository).filter_by(name=name).values(news))
