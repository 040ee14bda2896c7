"""Who has what access. In doubt, the answer is no."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timedelta
from urllib.parse import quote

from kernelgate_service.context import Service
from kernelgate_service.core import clock
from kernelgate_service.github.client import Client
from kernelgate_service.github.errors import Refused, Unavailable

WRITE, AUTHOR, ANYONE = "write", "author", "anyone"
_LEVELS = {"admin": "admin", "maintain": WRITE, WRITE: WRITE, "triage": "read", "read": "read"}
_FRESH = timedelta(seconds=60)
_USABLE_IN_AN_OUTAGE = timedelta(hours=1)
_MAX_REMEMBERED = 10_000


class _Answers(dict[tuple[str, ...], tuple[datetime, str]]):
    def __init__(self, _service: Service) -> None:
        super().__init__()

    def ask(self, key: tuple[str, ...], question: Callable[[], str], max_age: timedelta) -> str:
        at, answer = self.get(key, (None, ""))
        if at and clock.now() - at < max_age:
            return answer
        try:
            answer = question()
        except Refused:
            answer = "none"
        except Unavailable:
            if at and clock.now() - at < _USABLE_IN_AN_OUTAGE:
                return answer
            raise
        if len(self) >= _MAX_REMEMBERED:
            self.clear()
        self[key] = clock.now(), answer
        return answer


def permission(service: Service, repository: str, user: str) -> str:
    """admin, write, read or none; up to a minute old."""
    try:
        return _permission(service, repository, user, _FRESH)
    except Unavailable:
        return "none"


def is_team_member(service: Service, team: str, user: str) -> bool:
    """`team` is `org/slug`. It is asked through a served repository, of that owner if possible."""
    names = [repository.name for repository in service.settings.repositories]
    owner = team.removeprefix("@").partition("/")[0].lower()
    names.sort(key=lambda name: name.partition("/")[0].lower() != owner)
    try:
        return bool(names) and _in_team(service, names[0], team, user, _FRESH)
    except Unavailable:
        return False


def _permission(service: Service, repository: str, user: str, max_age: timedelta) -> str:
    def question() -> str:
        answer = Client(service, repository).get(f"collaborators/{quote(user, safe='')}/permission")
        return _LEVELS.get(str(answer.get("permission")), "none")

    return service.shared(_Answers).ask((repository, user.lower()), question, max_age)


def _in_team(service: Service, repository: str, team: str, user: str, max_age: timedelta) -> bool:
    def question() -> str:
        owner, slug, login = (quote(p, safe="") for p in (*team.lstrip("@").split("/", 1), user))
        path = f"/orgs/{owner}/teams/{slug}/memberships/{login}"
        return str(Client(service, repository).get(path).get("state"))

    return service.shared(_Answers).ask(("", team, user.lower()), question, max_age) == "active"


class Standings:
    """Whether people are on a list, as of the last time that they acted on one pull request.

    GitHub's answers are kept with the pull request. So a skip or an approval costs one request,
    and does not come and go with an outage.
    """

    def __init__(
        self, service: Service, repository: str, author: str, known: Mapping[str, bool]
    ) -> None:
        self._service, self._repository, self._author = service, repository, author.lower()
        self.known = dict(known)
        self.unanswered: Unavailable | None = None  # Set if a "no" may be only for the moment.
        self._stale: set[str] = set()

    def ask_again_about(self, user: str) -> None:
        self._stale.update(key for key in self.known if key.startswith(f"{user.lower()} "))

    def allows(self, who: Iterable[str], user: str) -> bool:
        user, entries = user.lower(), [entry.lower() for entry in who]
        remote = [entry for entry in entries if entry == WRITE or "/" in entry]
        logins = {e.removeprefix("@") for e in entries if e not in (*remote, AUTHOR, ANYONE)}
        if ANYONE in entries or user in logins or (AUTHOR in entries and user == self._author):
            return bool(user)
        return bool(user) and any(self._belongs(user, entry) for entry in remote)

    def _belongs(self, user: str, entry: str) -> bool:
        key, asked = f"{user} {entry}", (self._service, self._repository)
        if key not in self.known or key in self._stale:
            self._stale.discard(key)
            try:
                if entry == WRITE:
                    self.known[key] = _permission(*asked, user, timedelta()) in ("admin", WRITE)
                else:
                    self.known[key] = _in_team(*asked, entry, user, timedelta())
            except Unavailable as error:
                if not self.known.get(key):
                    self.known.pop(key, None)
                    self.unanswered = error
        return self.known.get(key, False)


def described(who: Iterable[str]) -> str:
    """Without `@`, so that nobody is notified."""
    words = {WRITE: "people with write access", AUTHOR: "the author"}
    return " or ".join(words.get(entry, entry.removeprefix("@")) for entry in who) or "nobody"
