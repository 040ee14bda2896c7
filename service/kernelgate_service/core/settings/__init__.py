"""`HOME/kernelgate.toml`, section by section."""

from pydantic import Field, field_validator

from kernelgate_service.core.settings.access import AccessSettings
from kernelgate_service.core.settings.fleet import BrokerSettings, FleetSettings, LocalSettings
from kernelgate_service.core.settings.github import GitHubSettings
from kernelgate_service.core.settings.repositories import IndexSettings, RepositorySettings
from kernelgate_service.core.settings.section import Section
from kernelgate_service.core.settings.storage import (
    LimitSettings,
    RetentionSettings,
    StorageSettings,
)
from kernelgate_service.core.settings.verdicts import VerdictSettings

FILE_NAME = "kernelgate.toml"


class ServerSettings(Section):
    # The address that people use; checks link to it. Left out, the address that is bound.
    public_url: str | None = Field(default=None, pattern=r"^https?://")


class DatabaseSettings(Section):
    # Left out, SQLite in HOME/kernelgate.db.
    url: str | None = Field(default=None, pattern=r"^(postgres(ql)?(\+psycopg)?://|sqlite:///.)")


class Settings(Section):
    server: ServerSettings = ServerSettings()
    database: DatabaseSettings = DatabaseSettings()
    broker: BrokerSettings = BrokerSettings()
    github: GitHubSettings | None = None
    repositories: list[RepositorySettings] = []  # noqa: RUF012
    indexes: dict[str, IndexSettings] = {}  # noqa: RUF012
    local: LocalSettings = LocalSettings()
    fleet: FleetSettings = FleetSettings()
    storage: StorageSettings = StorageSettings()
    limits: LimitSettings = LimitSettings()
    retention: RetentionSettings = RetentionSettings()
    verdicts: VerdictSettings = VerdictSettings()
    access: AccessSettings = AccessSettings()

    @field_validator("repositories")
    @classmethod
    def _listed_once(cls, repositories: list[RepositorySettings]) -> list[RepositorySettings]:
        names = [repository.name.lower() for repository in repositories]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"{name} is listed twice")
        return repositories

    def repository(self, name: str) -> RepositorySettings | None:
        """GitHub's names are not case-sensitive."""
        return next((r for r in self.repositories if r.name.lower() == name.lower()), None)
