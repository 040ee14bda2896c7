"""Which workers are alive, and with which cards."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import Session

from kernelgate_service.core import clock
from kernelgate_service.core.audit import record
from kernelgate_service.core.database.base import table_of
from kernelgate_service.core.database.engine import Database
from kernelgate_service.core.database.signals import announce
from kernelgate_service.core.settings import FleetSettings
from kernelgate_service.runs.attempts import queue_topic
from kernelgate_service.runs.fleet.tables import Token, Worker
from kernelgate_service.runs.states import State
from kernelgate_service.runs.tables import Attempt
from kernelgate_workers.protocol.messages import Presence

_WORKERS = table_of(Worker)
IS_NAMED = _WORKERS.c.token_id == bindparam("token_id"), _WORKERS.c.name == bindparam("name")
_FIND = select(Worker).where(*IS_NAMED)
_NAMED = select(_WORKERS).where(
    _WORKERS.c.token_id.in_(bindparam("token_ids")), _WORKERS.c.name.in_(bindparam("names"))
)
_UNLOCKED = (
    select(_WORKERS.c.id)
    .where(_WORKERS.c.id.in_(bindparam("ids")))
    .with_for_update(key_share=True, skip_locked=True)
    .correlate(None)
)
_TOUCH = (
    update(_WORKERS)
    .where(_WORKERS.c.id.in_(_UNLOCKED))
    .returning(*_WORKERS.c["token_id", "name", "draining"])
)


def device_key(worker: str, card: str) -> str:
    return f"{worker}/{card}"


def find_worker(session: Session, token: Token, name: str) -> Worker | None:
    return session.scalar(_FIND, {"token_id": token.id, "name": name})


def note_repeats(
    database: Database, settings: FleetSettings, presences: Sequence[tuple[Token, Presence]]
) -> dict[tuple[int, str], bool]:
    """Moves the times on for those that say what the last did. The rest need `note_presence`.

    Returns whether each of them is draining, by its token's id and its name.
    """
    named = {
        "token_ids": [*{token.id for token, _ in presences}],
        "names": [presence.worker for _, presence in presences],
    }
    rows = {(row.token_id, row.name): row for row in database.execute(_NAMED, named)}
    repeats, others = set[int](), set[int]()
    for token, presence in presences:
        if known := rows.get((token.id, presence.worker)):
            same = _told(token, presence, known.offer).items() <= known._mapping.items()
            plain = same and not (known.taken_out or known.lent or presence.leaving)
            (repeats if plain else others).add(known.id)
    ids = [*repeats - others]
    touched = database.execute(_TOUCH, {"ids": ids, **_times(settings)}) if ids else ()
    return {(token_id, name): draining for token_id, name, draining in touched}


def note_presence(
    session: Session, token: Token, presence: Presence, settings: FleetSettings
) -> Worker:
    now = clock.now()
    worker = find_worker(session, token, presence.worker)
    if worker is None:  # A retry may be making it at this moment.
        session.execute(select(Token.id).filter_by(id=token.id).with_for_update(key_share=True))
        worker = find_worker(session, token, presence.worker)
    if worker is None:
        worker = Worker(token_id=token.id, name=presence.worker, draining=False)
        session.add(worker)
    for column, value in (
        _told(token, presence, worker.offer) | _times(settings, leaving=presence.leaving)
    ).items():
        setattr(worker, column, value)
    worker.taken_out = {
        card: entry
        for card, entry in (worker.taken_out or {}).items()
        if datetime.fromisoformat(entry["until"]) > now
    }
    worker.devices = _marked(worker.devices, worker)
    if worker.lent:
        session.refresh(worker, ["lent"], with_for_update=True)
        theirs = Attempt.id.in_(worker.lent.values()), Attempt.state == State.RUNNING
        running = set(session.scalars(select(Attempt.id).where(*theirs)))
        worker.lent = {card: id_ for card, id_ in worker.lent.items() if id_ in running}
    return worker


def _told(token: Token, presence: Presence, last_offer: dict[str, Any] | None) -> dict[str, Any]:
    """What it says of itself, by column."""
    cards = {device.id: device.model for device in presence.devices}
    known = (last_offer or {}).get("cards", {})
    if cards.keys() <= known.keys():  # A worker that is on its way out lists only its busy cards.
        cards = known | cards
    return {
        "pools": presence.pools or token.pools,
        "devices": [device.model_dump() for device in presence.devices],
        "versions": presence.versions,
        "sandboxed": presence.sandboxed,
        "offer": {**presence.offer.model_dump(), "cards": cards} if presence.offer else None,
    }


def _times(settings: FleetSettings, *, leaving: bool = False) -> dict[str, datetime]:
    now, seconds = clock.now(), 0 if leaving else settings.lease_seconds
    return {"seen_at": now, "live_until": now + timedelta(seconds=seconds)}


def take_out(session: Session, pool: str, device: str, why: str, until: datetime) -> None:
    """For a fault that the card's own probe does not see."""
    for worker in workers_of(session, pool):
        for card in worker.devices:
            if device_key(worker.name, card["id"]) == device:
                entry = {"why": why, "until": until.isoformat()}
                worker.taken_out = {**worker.taken_out, card["id"]: entry}
                worker.devices = _marked(worker.devices, worker)


def _marked(cards: list[dict[str, Any]], worker: Worker) -> list[dict[str, Any]]:
    return [
        {**card, "healthy": False, "problem": entry["why"]}
        if (entry := worker.taken_out.get(card["id"]))
        else card
        for card in cards
    ]


def set_draining(session: Session, worker: Worker, draining: bool, by: str) -> None:
    """A draining worker finishes its jobs and gets no more."""
    worker.draining = draining
    record(session, by, "drain" if draining else "resume", f"worker {worker.name}")
    for pool in worker.pools:
        announce(session, queue_topic(pool))


def usable_devices(session: Session) -> defaultdict[str, set[str]]:
    """By pool, the healthy cards of live workers that are not draining, busy or not."""
    usable: defaultdict[str, set[str]] = defaultdict(set)
    live = Worker.live_until > clock.now(), Worker.draining.is_(False)
    for name, pools, devices in session.execute(
        select(Worker.name, Worker.pools, Worker.devices).where(*live)
    ):
        cards = {device_key(name, card["id"]) for card in devices if card["healthy"]}
        for pool in pools:
            usable[pool] |= cards
    return usable


def workers_of(session: Session, pool: str) -> list[Worker]:
    return [worker for worker in session.scalars(select(Worker)) if pool in worker.pools]
