"""Noticing that a vendor's jobs have changed colour, and writing the message."""

import json
import uuid
from datetime import timedelta
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from kernelgate_service.context import Service
from kernelgate_service.core import clock
from kernelgate_service.core.database.signals import announce
from kernelgate_service.core.settings import WebhookSettings
from kernelgate_service.gate.vendor_webhooks.tables import TOPIC, KnownJob, Message, key_of
from kernelgate_service.results import causes, queries
from kernelgate_service.runs.rules import branch_state
from kernelgate_service.runs.states import CONCLUSIVE, RED, UNFINISHED, Verdict
from kernelgate_service.runs.tables import Job, Run

_AFTER_A_START = timedelta(days=1)
_OVERLAP = timedelta(minutes=1)  # A change is stamped a little before it is committed.
_LONGEST_RUN = timedelta(days=14)
_CAUSES = 5


class Watcher:
    """Looking at a run twice sends nothing twice, so where it has got to need not be stored."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._since = clock.now() - _AFTER_A_START

    def look(self) -> None:
        service, started = self._service, clock.now()
        for webhook in service.settings.webhooks:
            changed = select(Run.id).where(
                Run.created_at > self._since - _LONGEST_RUN,
                Run.updated_at > self._since,
                Run.event.in_(webhook.events),
            )
            with service.database.read() as session:
                run_ids = session.scalars(changed.order_by(Run.id)).all()
            for run_id in run_ids:
                with service.database.write() as session:
                    _look_at(service, session, webhook, run_id)
        self._since = started - _OVERLAP


def _look_at(service: Service, session: Session, webhook: WebhookSettings, run_id: int) -> None:
    """Once the vendor's own jobs have ended, whatever other vendors' are doing."""
    run = session.get(Run, run_id, options=[selectinload(Run.jobs)])
    vendor_of = service.settings.access.vendor_of
    jobs = [job for job in run.jobs if vendor_of(job.pool) == webhook.vendor] if run else []
    if run is None or any(job.state in UNFINISHED for job in jobs):
        return
    broken, fixed, still = [], [], []
    place = {"webhook": key_of(webhook), "repository": run.repository, "branch": run.branch}
    were_red = set(session.scalars(select(KnownJob.name).filter_by(**place, red=True)))
    for job in (job for job in jobs if job.state in CONCLUSIVE):
        known = session.get(KnownJob, place | {"name": job.name})
        if known is None:
            session.add(known := KnownJob(**place, name=job.name, run_id=0, red=False))
        if known.run_id > run.id:
            continue
        red = branch_state(job) in RED
        more = known.run_id < run.id and job.verdict in (Verdict.NEW, Verdict.UPSTREAM)
        moved = job.verdict == Verdict.PRE_EXISTING and any(
            shard.name in were_red for shard in job.shards()
        )
        if red and (not (known.red or moved) or (more and _has_tests(session, job))):
            broken.append(job)
        elif red:
            still.append(job)
        elif known.red:
            fixed.append(job)
        known.run_id, known.red = run.id, red
    if broken or (fixed and not still):
        lists = {"broken": broken, "still_broken": still, "fixed": fixed}
        body = json.dumps(_body(service, session, webhook.vendor, run, lists))
        now = clock.now()
        session.add(Message(webhook=key_of(webhook), body=body, created_at=now, due_at=now))
        announce(session, TOPIC)


def _has_tests(session: Session, job: Job) -> bool:
    """Without failed tests, there is no telling a second break from the first."""
    return bool(queries.failure_counts(session, job))


def _body(
    service: Service, session: Session, vendor: str, run: Run, jobs: dict[str, list[Job]]
) -> dict[str, Any]:
    site = service.public_url

    def described(job: Job) -> dict[str, Any]:
        found = causes.of_job(session, job, _CAUSES) if branch_state(job) in RED else []
        return {
            **{key: getattr(job, key) for key in ("name", "pool", "state", "verdict", "detail")},
            "url": f"{site}/jobs/{job.id}",
            "failures": [
                {
                    "title": c.title,
                    "count": c.count,
                    "verdict": c.example.verdict,
                    "message": c.smallest,
                }
                for c in found
            ],
        }

    return {
        "id": str(uuid.uuid4()),
        "action": "broken" if jobs["broken"] else "fixed",
        "at": clock.now().isoformat(timespec="seconds"),
        "vendor": vendor,
        "repository": run.repository,
        "branch": run.branch,
        "run": {
            **{key: getattr(run, key) for key in ("id", "event", "title", "sha")},
            "url": f"{site}/runs/{run.id}",
        },
        **{name: [described(job) for job in listed] for name, listed in jobs.items()},
    }
