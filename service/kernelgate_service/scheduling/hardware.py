"""Matching what a job demands, in cards, labels and an image, with what a worker has."""

import math
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from packaging.specifiers import SpecifierSet
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from kernelgate_service.pipelines.blocks import RANGE_SIGNS
from kernelgate_service.runs.fleet.tables import Worker
from kernelgate_service.runs.fleet.workers import device_key
from kernelgate_service.runs.states import State
from kernelgate_service.runs.tables import Attempt
from kernelgate_workers.protocol.messages import ANY_POOL

Demands = Mapping[str, Any]  # See `PlannedJob.demands`.


def value_matches(value: str, wanted: str) -> bool:
    if not wanted.startswith(RANGE_SIGNS):
        return fnmatchcase(value.casefold(), wanted.casefold())
    number = re.search(r"\d+(\.\d+)*", value)
    return number is not None and SpecifierSet(wanted).contains(number[0])


def labels_of(worker: Worker, model: str) -> dict[str, str]:
    labels = {**worker.versions, "model": model, **(worker.offer or {}).get("labels", {})}
    return {name.casefold(): value for name, value in labels.items()}


def images_of(worker: Worker, pool: str) -> list[str]:
    images: dict[str, list[str]] = (worker.offer or {}).get("images", {})
    return images.get(pool, images.get(ANY_POOL, []))


def fitting_slots(demands: Demands, pool: str, worker: Worker, *, healthy: bool) -> list[str]:
    """Those of its slots that the job could use. None, unless there are enough."""
    offer = worker.offer
    if offer is None or demands["image"] not in (None, *images_of(worker, pool)):
        return []
    fit = {card["id"] for card in worker.devices if card["healthy"]} if healthy else offer["cards"]
    slots = [
        slot
        for slot, model in offer["cards"].items()
        if slot in fit and _has(labels_of(worker, model), demands["labels"])
    ]
    return slots if slots and len(slots) >= _slots_needed(demands, slots[0]) else []


def is_lent(session: Session, worker: Worker, slot: str) -> bool:
    """Whether it is one of the cards of an attempt that another slot claimed."""
    attempt_id = (worker.lent or {}).get(slot)
    if attempt_id is None:
        return False
    return session.scalar(select(Attempt.state).filter_by(id=attempt_id)) == State.RUNNING


def first_suitable(
    session: Session, in_line: Select[Attempt], worker: Worker, slot: str
) -> Attempt | None:
    """The first of `in_line` that this slot could serve, if it can start now.

    While that one waits for more of the worker's cards the slot takes nothing, so smaller jobs
    behind it cannot keep the cards busy for ever.
    """
    for attempt in session.scalars(in_line).all():
        if attempt.demands is None:
            return attempt
        if slot not in fitting_slots(attempt.demands, attempt.pool, worker, healthy=True):
            continue
        if attempt.require_device in (None, device_key(worker.name, slot)):
            return attempt if _slots_for(session, attempt, worker, slot) else None
        required = str(attempt.require_device).removeprefix(device_key(worker.name, ""))
        if not _slots_for(session, attempt, worker, required, without=slot):
            return None
    return None


def take_cards(session: Session, attempt: Attempt, worker_id: int, slot: str) -> bool:
    """In the transaction that leases `attempt`. False if the other cards have just gone."""
    if _slots_needed(attempt.demands or {"cards": 1}, slot) == 1:
        return True
    worker = session.get_one(Worker, worker_id, with_for_update=True, populate_existing=True)
    slots = [] if is_lent(session, worker, slot) else _slots_for(session, attempt, worker, slot)
    if slots:
        attempt.cards = slots
        worker.lent = {**(worker.lent or {}), **dict.fromkeys(slots[1:], attempt.id)}
    return bool(slots)


def _slots_for(
    session: Session, attempt: Attempt, worker: Worker, slot: str, without: str = ""
) -> list[str]:
    """`slot` and as many idle ones as the attempt needs, or nothing."""
    assert attempt.demands
    needed = _slots_needed(attempt.demands, slot)
    if needed == 1:
        return [slot]
    running = select(Attempt.device, Attempt.cards).where(
        Attempt.state == State.RUNNING,
        Attempt.pool.in_(worker.pools),
        Attempt.worker == worker.name,
    )
    busy = set()
    for device, cards in session.execute(running):
        busy |= {device, *(device_key(worker.name, card) for card in cards or ())}
    idle = [
        other
        for other in fitting_slots(attempt.demands, attempt.pool, worker, healthy=True)
        if other not in (slot, without) and device_key(worker.name, other) not in busy
    ]
    return [slot, *idle[: needed - 1]] if len(idle) >= needed - 1 else []


def _has(labels: Mapping[str, str], wanted: Mapping[str, list[str]]) -> bool:
    return all(
        name.casefold() in labels and any(value_matches(labels[name.casefold()], v) for v in values)
        for name, values in wanted.items()
    )


def cards_in(slot: str) -> int:
    return slot.count(",") + 1


def _slots_needed(demands: Demands, slot: str) -> int:
    return math.ceil(int(demands["cards"]) / cards_in(slot))
