"""What GitHub and the configuration grant to a login."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from kernelgate_service.context import Service
from kernelgate_service.gate import permissions


@dataclass(frozen=True)
class Grants:
    administrator: bool = False
    readable: frozenset[str] = frozenset()
    writable: frozenset[str] = frozenset()
    pools: frozenset[str] = frozenset()


def _askers(_service: Service) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(8, "permissions")


def grants_of(service: Service, login: str) -> Grants:
    """GitHub's answers are up to a minute old, and "no" wherever it gives none."""
    access, on_github = service.settings.access, service.settings.github is not None

    def is_listed(entries: list[str]) -> bool:
        teams = [entry for entry in entries if "/" in entry and on_github]
        logins = [entry.removeprefix("@").lower() for entry in entries]
        return login.lower() in logins or any(
            permissions.is_team_member(service, team, login) for team in teams
        )

    names = [repository.name for repository in service.settings.repositories if on_github]
    asked = service.shared(_askers).map(lambda n: permissions.permission(service, n, login), names)
    levels = dict(zip(names, asked, strict=True))
    return Grants(
        administrator=is_listed(access.administrators),
        readable=frozenset(name for name, level in levels.items() if level != "none"),
        writable=frozenset(name for name, level in levels.items() if level in ("write", "admin")),
        pools=frozenset(p for v in access.vendors if is_listed(v.members) for p in v.pools),
    )
