"""What GitHub and the configuration grant to a login."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta

from kernelgate_service.context import Service
from kernelgate_service.github import access
from kernelgate_service.github.client import Client
from kernelgate_service.github.errors import Unavailable

_FRESH = timedelta(seconds=60)
_threads = ThreadPoolExecutor(8, "permissions")


@dataclass(frozen=True)
class Grants:
    administrator: bool = False
    readable: frozenset[str] = frozenset()
    writable: frozenset[str] = frozenset()
    pools: frozenset[str] = frozenset()


def grants_of(service: Service, login: str) -> Grants:
    """GitHub's answers are up to a minute old, and "no" wherever it gives none."""
    settings, on_github = service.settings.access, service.settings.github is not None

    def is_listed(entries: list[str]) -> bool:
        teams = [entry for entry in entries if "/" in entry and on_github]
        logins = [entry.removeprefix("@").lower() for entry in entries]
        return login.lower() in logins or any(
            _is_team_member(service, team, login) for team in teams
        )

    names = [repository.name for repository in service.settings.repositories if on_github]
    asked = _threads.map(lambda name: _level(service, name, login), names)
    levels = dict(zip(names, asked, strict=True))
    return Grants(
        administrator=is_listed(settings.administrators),
        readable=frozenset(name for name, level in levels.items() if level != "none"),
        writable=frozenset(name for name, level in levels.items() if level in ("write", "admin")),
        pools=frozenset(p for v in settings.vendors if is_listed(v.members) for p in v.pools),
    )


def _level(service: Service, repository: str, login: str) -> str:
    try:
        return access.level(Client(service.github, repository), login, _FRESH)
    except Unavailable:
        return "none"


def _is_team_member(service: Service, team: str, login: str) -> bool:
    """It is asked through a served repository, of the team's owner if possible."""
    names = [repository.name for repository in service.settings.repositories]
    owner = team.removeprefix("@").partition("/")[0].lower()
    names.sort(key=lambda name: name.partition("/")[0].lower() != owner)
    try:
        return bool(names) and access.in_team(Client(service.github, names[0]), team, login, _FRESH)
    except Unavailable:
        return False
