"""Prometheus metrics. They are read from the database, so every process gives the same answer."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from kernelgate_service.context import Service, ServiceDep
from kernelgate_service.core import clock
from kernelgate_service.github.tables import Delivery, OutboxEntry
from kernelgate_service.operations.stalls import WAITS
from kernelgate_service.runs.fleet.pools import known_pools
from kernelgate_service.runs.fleet.tables import Worker
from kernelgate_service.runs.fleet.workers import usable_devices
from kernelgate_service.runs.states import State
from kernelgate_service.runs.tables import Attempt

router = APIRouter()


@router.get("/metrics", response_class=Response)
def metrics(service: ServiceDep) -> Response:
    """Counts by pool, for Prometheus. They name no repository, job or person."""
    return Response(generate_latest(FleetMetrics(service)), media_type=CONTENT_TYPE_LATEST)


class FleetMetrics(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterable[Metric]:
        with self._service.database.read() as session:
            pools = sorted(known_pools(session, self._service.settings))
            return [
                *_queues(session, pools),
                *_cards(session, pools),
                *_outcomes(session, pools),
                *_backlogs(session),
                _waits(session),
            ]


def _by_pool(name: str, meaning: str, pools: list[str], values: Mapping[str, float]) -> Metric:
    gauge = GaugeMetricFamily(f"kernelgate_{name}", meaning, labels=["pool"])
    for pool in pools:
        gauge.add_metric([pool], values.get(pool, 0))
    return gauge


def _queues(session: Session, pools: list[str]) -> Iterator[Metric]:
    grouped = select(Attempt.pool, func.count(), func.min(Attempt.queued_at)).group_by(Attempt.pool)
    queued = session.execute(grouped.where(Attempt.state == State.QUEUED)).all()
    running = session.execute(grouped.where(Attempt.state == State.RUNNING)).all()
    waits = {pool: (clock.now() - oldest).total_seconds() for pool, _, oldest in queued}
    yield _by_pool("jobs_queued", "Jobs waiting for a card.", pools, {p: n for p, n, _ in queued})
    yield _by_pool("jobs_running", "Jobs on a card.", pools, {p: n for p, n, _ in running})
    yield _by_pool("longest_wait_seconds", "The oldest queued job's wait.", pools, waits)


def _backlogs(session: Session) -> Iterator[Metric]:
    for name, meaning, due_at in (
        ("deliveries_waiting", "Webhooks stored and not yet handled.", Delivery.due_at),
        ("github_writes_waiting", "Checks and comments not yet sent.", OutboxEntry.due_at),
    ):
        waiting = session.scalar(select(func.count()).where(due_at.is_not(None)))
        yield GaugeMetricFamily(f"kernelgate_{name}", meaning, waiting)


def _waits(session: Session) -> Metric:
    gauge = GaugeMetricFamily(
        "kernelgate_oldest_waiting_seconds", "The longest wait at each stage.", labels=["stage"]
    )
    for stage, wait in WAITS.items():
        gauge.add_metric([stage], wait.seconds(session))
    return gauge


def _cards(session: Session, pools: list[str]) -> Iterator[Metric]:
    usable = {pool: len(cards) for pool, cards in usable_devices(session).items()}
    unhealthy: Counter[str] = Counter()
    for worker in session.scalars(select(Worker).where(Worker.live_until > clock.now())):
        unhealthy.update(worker.pools * sum(not card["healthy"] for card in worker.devices))
    yield _by_pool("cards_usable", "Healthy cards of live, undrained workers.", pools, usable)
    yield _by_pool("cards_unhealthy", "Cards taken out by a failed probe.", pools, unhealthy)


def _outcomes(session: Session, pools: list[str]) -> Iterator[Metric]:
    gauge = GaugeMetricFamily(
        "kernelgate_attempts_last_hour", "Attempts that ended.", labels=["pool", "outcome"]
    )
    ended = (
        select(Attempt.pool, Attempt.outcome, func.count())
        .where(Attempt.pool.in_(pools), Attempt.finished_at > clock.now() - timedelta(hours=1))
        .group_by(Attempt.pool, Attempt.outcome)
    )
    for pool, outcome, count in session.execute(ended):
        gauge.add_metric([pool, str(outcome)], count)
    yield gauge
