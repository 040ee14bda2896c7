"""Who may do what on a pull request. In doubt, the answer is no."""

from collections.abc import Iterable, Mapping

from kernelgate_service.github import access
from kernelgate_service.github.client import Client
from kernelgate_service.github.errors import Unavailable

WRITE, AUTHOR, ANYONE = "write", "author", "anyone"


class Permissions:
    """Whether people are on a list, as of the last time that they acted on one pull request.

    GitHub's answers are kept with the pull request. So a skip or an approval costs one request,
    and does not come and go with an outage.
    """

    def __init__(self, client: Client, author: str, known: Mapping[str, bool]) -> None:
        self._client, self._author = client, author.lower()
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
        key = f"{user} {entry}"
        if key not in self.known or key in self._stale:
            self._stale.discard(key)
            try:
                if entry == WRITE:
                    self.known[key] = access.level(self._client, user) in ("admin", WRITE)
                else:
                    self.known[key] = access.in_team(self._client, entry, user)
            except Unavailable as error:
                if not self.known.get(key):
                    self.known.pop(key, None)
                    self.unanswered = error
        return self.known.get(key, False)


def described(who: Iterable[str]) -> str:
    """Without `@`, so that nobody is notified."""
    words = {WRITE: "people with write access", AUTHOR: "the author"}
    return " or ".join(words.get(entry, entry.removeprefix("@")) for entry in who) or "nobody"
