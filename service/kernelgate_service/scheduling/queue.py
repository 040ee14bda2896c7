"""What is queued, and what happens to work that nobody can take."""

from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.core import clock
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.fleet.workers import usable_devices
from kernelgate_service.runs.states import Cause, State
from kernelgate_service.runs.tables import Attempt, Job
from kernelgate_service.scheduling.demands import able_devices, described, give_up, known_workers

_ATTEMPTS_A_WRITE = 100


class _News(NamedTuple):
    run_id: int
    served: bool
    card_is_gone: bool
    cornered: bool


def queued_counts(session: Session) -> dict[str, int]:
    by_pool = select(Attempt.pool, func.count()).where(Attempt.state == State.QUEUED)
    return dict(session.execute(by_pool.group_by(Attempt.pool)).all())


def watch_unserved(service: Service) -> None:
    """Marks queued jobs that no live worker can take, and ends those that stay so for too long."""
    now = clock.now()
    timeout = timedelta(minutes=service.settings.fleet.no_worker_minutes)
    with service.database.read() as session:
        queued = session.execute(
            select(Attempt.id, Attempt.run_id, Attempt.pool, Attempt.require_device)
            .add_columns(Attempt.unserved_since, Attempt.demands, Attempt.avoid_device)
            .where(Attempt.state == State.QUEUED)
        ).all()
        if not queued:
            return
        usable = usable_devices(session)
        workers = known_workers(session) if any(row.demands for row in queued) else []
    news: dict[int, _News] = {}  # By attempt.
    for attempt_id, run_id, pool, device, since, demands, avoided in queued:
        able = able_devices(demands, pool, workers) if demands else usable[pool]
        served = bool(able)
        card_is_gone = served and device is not None and device not in able
        # Claims would wait for another machine, or for enough other cards, in vain.
        fussy = demands and (able != usable[pool] or demands["cards"] > 1)
        cornered = served and avoided and fussy and _one_host({avoided, *able})
        unchanged = served == (since is None) and (served or now - since < timeout)
        if card_is_gone or cornered or not unchanged:
            news[attempt_id] = _News(run_id, served, card_is_gone, bool(cornered))
    run_ids = [news[attempt_id].run_id for attempt_id in sorted(news)]
    for start in range(0, len(run_ids), _ATTEMPTS_A_WRITE):
        with service.database.write() as session:
            runs = lifecycle.lock_free_runs(session, run_ids[start : start + _ATTEMPTS_A_WRITE])
            for attempt in [each for run in runs for job in run.jobs for each in job.attempts]:
                if attempt.state == State.QUEUED and (its := news.pop(attempt.id, None)):
                    attempt.require_device = None if its.card_is_gone else attempt.require_device
                    attempt.avoid_device = None if its.cornered else attempt.avoid_device
                    _note_service(session, attempt, its.served, timeout)


def _one_host(devices: set[str]) -> bool:
    return len({device.rpartition("/")[0] for device in devices}) == 1


def _note_service(session: Session, attempt: Attempt, served: bool, timeout: timedelta) -> None:
    job: Job = attempt.job
    lack = f"Pool {attempt.pool} has no live worker"
    if attempt.demands:
        lack += f" with {described(attempt.demands)}"
    if served:
        attempt.unserved_since, job.cause, job.detail = None, None, ""
    elif attempt.unserved_since is None:
        attempt.unserved_since, job.cause, job.detail = clock.now(), Cause.NO_WORKER, f"{lack}."
    else:
        why = f"{lack}, and none came in {timeout.total_seconds() / 60:g} minutes."
        give_up(session, job, why)
    lifecycle.mark_changed(session, job.run)
