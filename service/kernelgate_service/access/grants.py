"""What GitHub and the configuration grant to a login."""

from dataclasses import dataclass

from kernelgate_service.context import Service


@dataclass(frozen=True)
class Grants:
    administrator: bool = False
    readable: frozenset[str] = frozenset()
    writable: frozenset[str] = frozenset()
    pools: frozenset[str] = frozenset()


def grants_of(service: Service, login: str) -> Grants:
    access = service.settings.access

    def listed(entries: list[str]) -> bool:
        return login.lower() in map(str.lower, entries)

    return Grants(
        administrator=listed(access.administrators),
        pools=frozenset(p for v in access.vendors if listed(v.members) for p in v.pools),
    )
