"""Which workers are alive, and with which cards."""

from collections import defaultdict
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_service import clock
from kernelgate_service.audit.log import record
from kernelgate_service.database.signals import announce
from kernelgate_service.fleet.settings import FleetSettings
from kernelgate_service.fleet.tables import Token, Worker
from kernelgate_service.runs.attempts import queue_topic
from kernelgate_service.runs.states import State
from kernelgate_service.runs.tables import Attempt
from kernelgate_workers.protocol.messages import Presence


def device_key(worker: str, card: str) -> str:
    return f"{worker}/{card}"


def find_worker(session: Session, token: Token, name: str) -> Worker | None:
    return session.scalar(select(Worker).where(Worker.token_id == token.id, Worker.name == name))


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
    worker.pools = presence.pools or token.pools
    worker.taken_out = {
        card: entry
        for card, entry in (worker.taken_out or {}).items()
        if datetime.fromisoformat(entry["until"]) > now
    }
    worker.devices = _marked([device.model_dump() for device in presence.devices], worker)
    worker.versions = presence.versions
    worker.sandboxed = presence.sandboxed
    _note_offer(session, worker, presence)
    worker.seen_at = now
    worker.live_until = now + timedelta(seconds=0 if presence.leaving else settings.lease_seconds)
    return worker


def _note_offer(session: Session, worker: Worker, presence: Presence) -> None:
    cards = {device.id: device.model for device in presence.devices}
    known = (worker.offer or {}).get("cards", {})
    if cards.keys() <= known.keys():  # A worker that is on its way out lists only its busy cards.
        cards = known | cards
    worker.offer = {**presence.offer.model_dump(), "cards": cards} if presence.offer else None
    if worker.lent:
        session.refresh(worker, ["lent"], with_for_update=True)
        theirs = Attempt.id.in_(worker.lent.values()), Attempt.state == State.RUNNING
        running = set(session.scalars(select(Attempt.id).where(*theirs)))
        worker.lent = {card: id_ for card, id_ in worker.lent.items() if id_ in running}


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
    live = select(Worker).where(Worker.live_until > clock.now(), Worker.draining.is_(False))
    for worker in session.scalars(live):
        cards = {device_key(worker.name, d["id"]) for d in worker.devices if d["healthy"]}
        for pool in worker.pools:
            usable[pool] |= cards
    return usable


def workers_of(session: Session, pool: str) -> list[Worker]:
    return [worker for worker in session.scalars(select(Worker)) if pool in worker.pools]
