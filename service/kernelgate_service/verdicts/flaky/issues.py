"""One tracking issue on GitHub for each cause, open while any of its tests is in quarantine."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from urllib.parse import urlencode

from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.core import clock
from kernelgate_service.github import markup, outbox
from kernelgate_service.verdicts.flaky.tables import Quarantine
from kernelgate_service.verdicts.prose import counted

_CLOSING_DAYS = 30  # How long after a release its issue is still looked at.


def issue_number(session: Session, held: Quarantine) -> int | None:
    return outbox.issue_number(session, held.repository, _key(held.cause))


def _key(cause: str) -> str:
    return f"quarantine:{markup.digest(cause)}"


def report(service: Service) -> None:
    """The outbox sends only what has changed."""
    lately = Quarantine.released_at > clock.now() - timedelta(days=_CLOSING_DAYS)
    query = select(Quarantine).where(Quarantine.private.is_(False))
    query = query.where(Quarantine.released_at.is_(None) | lately).order_by(Quarantine.id)
    with service.database.write() as session:
        by_cause = defaultdict(list)
        for held in session.scalars(query):
            by_cause[held.repository, held.cause].append(held)
        for (repository, cause), every in by_cause.items():
            still = [held for held in every if held.released_at is None]
            shown = still or every[-1:]
            body = _body(service, shown)
            outbox.issue(session, repository, _key(cause), _title(shown), body, closed=not still)


def _title(held: Sequence[Quarantine]) -> str:
    what = "Flaky"
    if any(each.broken or each.disabled for each in held):
        what = "Broken" if any(each.broken for each in held) else "Disabled"
    others = f" and {counted(len(held) - 1, 'other')}" if len(held) > 1 else ""
    return f"{what} test: {held[0].name[:180]}{others}"


def _body(service: Service, held: Sequence[Quarantine]) -> str:
    owners = dict.fromkeys(_mention(each.owner) for each in held)
    runs = service.settings.verdicts.quarantine.release_after
    page = f"{service.public_url}/flaky?{urlencode({'repository': held[0].repository})}"
    return markup.document(
        [
            f"Owner: {', '.join(owners)}",
            *map(_paragraph, held),
            f"A quarantined test still runs, and its flakes do not block. It is released after "
            f"{runs} clean runs in a row, or by `/unquarantine TEST` on any pull request. "
            f"[Rates and history]({page})",
        ]
    )


def _mention(owner: str) -> str:
    login = re.fullmatch(r"@?([A-Za-z0-9-]+(/[\w.-]+)?)", owner)
    return f"@{login[1]}" if login else markup.plain(owner)


def _paragraph(held: Quarantine) -> str:
    where = f" on {markup.code(held.pool)}" if held.pool else ""
    did = "disabled" if held.disabled else "quarantined"
    text = (
        f"- {markup.code(held.name)}{where}, {did} by {markup.plain(held.by)} on "
        f"{held.since:%Y-%m-%d}: {markup.plain(held.reason)}"
    )
    if held.released_at:
        return f"{text} Released by {markup.plain(held.released_by or '')}."
    return f"{text} **It is now broken: it fails every time.**" if held.broken else text
