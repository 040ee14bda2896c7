"""`HOME/kernelgate.toml`, and the environment variables that override it."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, Field, ValidationError, field_validator
from pydantic_core import ErrorDetails

from kernelgate_service import saved_text
from kernelgate_service.access.settings import AccessSettings
from kernelgate_service.errors import SetupError
from kernelgate_service.fleet.settings import BrokerSettings, FleetSettings, LocalSettings
from kernelgate_service.github.settings import GitHubSettings
from kernelgate_service.repositories.settings import IndexSettings, RepositorySettings
from kernelgate_service.section import Section
from kernelgate_service.storage.settings import LimitSettings, RetentionSettings, StorageSettings
from kernelgate_service.verdicts.settings import VerdictSettings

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


def load_settings(home: Path, environment: Mapping[str, str] = os.environ) -> Settings:
    """A missing file means the defaults. `KERNELGATE_SECTION__KEY` overrides a key."""
    path = home / FILE_NAME
    data = _read_toml(path) if path.exists() else {}
    for variable, value in environment.items():
        section, _, key = variable.removeprefix("KERNELGATE_").lower().partition("__")
        overrides = variable.startswith("KERNELGATE_") and key and value
        if overrides and isinstance(data.setdefault(section, {}), dict):
            data[section][key] = value
    try:
        return Settings.model_validate(data)
    except ValidationError as error:
        raise SetupError("\n".join(f"{path}: {_explain(e)}" for e in error.errors())) from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        raw = path.read_bytes()
        text = saved_text.decode(raw)
        return tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
    except OSError as error:
        raise SetupError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise SetupError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        if "\0" in text:
            raise SetupError(f"{path}: this looks like UTF-16; save the file as UTF-8") from None
        raise SetupError(f"{path}: {error}") from None


def _explain(error: ErrorDetails) -> str:
    place = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in error["loc"]).lstrip(".")
    if error["type"] != "extra_forbidden":
        return f"{place}: {error['msg'].removeprefix('Value error, ')}"
    known = _keys_at(error["loc"][:-1])
    nearest = difflib.get_close_matches(str(error["loc"][-1]), known, n=1)
    hint = f"did you mean {nearest[0]}?" if nearest else f"known keys: {', '.join(known)}"
    return f"unknown key {place}; {hint}"


def _keys_at(location: tuple[int | str, ...]) -> list[str]:
    model: type[BaseModel] = Settings
    for part in location:
        if isinstance(part, str) and part in model.model_fields:
            model = _section_in(model.model_fields[part].annotation) or model
    return list(model.model_fields)


def _section_in(annotation: object) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)
