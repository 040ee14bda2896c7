"""Asking GitHub what access someone has. Raises Unavailable, unless an earlier answer will do."""

from datetime import timedelta
from urllib.parse import quote

from kernelgate_service.core import clock
from kernelgate_service.github.client import Client
from kernelgate_service.github.errors import GitHubRejected, Unavailable

_LEVELS = {
    "admin": "admin",
    "maintain": "write",
    "write": "write",
    "triage": "read",
    "read": "read",
}
_USABLE_IN_AN_OUTAGE = timedelta(hours=1)
_MAX_CACHED = 10_000


def level(client: Client, user: str, max_age: timedelta = timedelta()) -> str:
    """admin, write, read or none."""
    path = f"/repos/{client.repository}/collaborators/{quote(user, safe='')}/permission"
    return _LEVELS.get(_ask(client, path, "permission", max_age), "none")


def in_team(client: Client, team: str, user: str, max_age: timedelta = timedelta()) -> bool:
    """`team` is `org/slug`."""
    owner, slug, login = (quote(p, safe="") for p in (*team.lstrip("@").split("/", 1), user))
    path = f"/orgs/{owner}/teams/{slug}/memberships/{login}"
    return _ask(client, path, "state", max_age) == "active"


def _ask(client: Client, path: str, field: str, max_age: timedelta) -> str:
    cache = client.github.access
    at, answer = cache.get(path.lower(), (None, ""))
    if at and clock.now() - at < max_age:
        return answer
    try:
        answer = str(client.get(path).get(field))
    except GitHubRejected:
        answer = "none"
    except Unavailable:
        if at and clock.now() - at < _USABLE_IN_AN_OUTAGE:
            return answer
        raise
    if len(cache) >= _MAX_CACHED:
        cache.clear()
    cache[path.lower()] = clock.now(), answer
    return answer
