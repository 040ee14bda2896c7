"""Firing the default branch's cron schedules, each time once however many processes run."""

import logging
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim
from sqlalchemy import delete, select

from kernelgate_service.context import Service
from kernelgate_service.core import clock
from kernelgate_service.core.git.mirror import GitError
from kernelgate_service.gate import branch_runs
from kernelgate_service.gate.tables import Watch
from kernelgate_service.pipelines.errors import MissingPipeline, PipelineError
from kernelgate_service.pipelines.language import Schedule
from kernelgate_service.pipelines.loading import load_pipeline
from kernelgate_service.pipelines.planning import Trigger
from kernelgate_service.repositories import sources
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.states import Event
from kernelgate_service.runs.tables import Run

_log = logging.getLogger(__name__)
_PREFIX = "schedule:"
_READ_EVERY = timedelta(minutes=5)
_CATCH_UP = timedelta(days=1)


def latest_firing(schedule: Schedule, after: datetime, now: datetime) -> datetime | None:
    """Of several that were missed, only the last is made up for, and only within a day."""
    start, latest = max(after, now - _CATCH_UP), None
    for moment in CronSim(schedule.cron, start.astimezone(ZoneInfo(schedule.timezone))):
        if moment.astimezone(UTC) > now:
            break
        if moment.astimezone(UTC) > start:
            latest = moment.astimezone(UTC)
    return latest


class Schedules:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._known: dict[str, tuple[datetime, Mapping[str, Schedule] | None]] = {}

    def fire_due_of(self, repository: str) -> None:
        for name, schedule in (self._of(repository) or {}).items():
            try:
                _fire(self._service, repository, name, schedule)
            except GitError as error:
                _log.warning("schedule %s of %s must wait: %s", name, repository, error)

    def _of(self, repository: str) -> Mapping[str, Schedule] | None:
        """While the pipeline is broken or cannot be fetched, those last read stay in force."""
        service, known = self._service, self._known
        read_at, schedules = known.get(repository, (None, None))
        if read_at and clock.now() - read_at < _READ_EVERY:
            return schedules
        try:
            tip = sources.fetch_branch(
                service, repository, sources.default_branch(service, repository)
            )
            schedules = load_pipeline(service.mirror(repository), tip).schedules
        except MissingPipeline:
            schedules = {}
        except (GitError, PipelineError) as error:
            _log.warning("cannot read the schedules of %s: %s", repository, error)
        else:
            gone = (
                Watch.name.startswith(_PREFIX),
                Watch.name.not_in([_PREFIX + n for n in schedules]),
            )
            with service.database.write() as session:
                session.execute(delete(Watch).where(Watch.repository == repository, *gone))
        known[repository] = clock.now(), schedules
        return schedules


def _fire(service: Service, repository: str, name: str, schedule: Schedule) -> None:
    now = clock.now()
    with service.database.read() as session:
        watch = session.get(Watch, (repository, _PREFIX + name))
    if watch is None:
        with service.database.write() as session:
            session.add(Watch(repository=repository, name=_PREFIX + name, since=now, until=now))
        return
    moment = latest_firing(schedule, watch.until, now)
    if moment is None:
        return
    branch = schedule.branch or sources.default_branch(service, repository)
    tip = sources.fetch_branch(service, repository, branch)
    trigger = Trigger(Event.SCHEDULE, branch, only=schedule.jobs)
    run, jobs = branch_runs.prepare(service, repository, tip, trigger)
    run.key, run.title, run.author = f"{_PREFIX}{repository}:{name}:{moment:%FT%R}", name, ""
    with service.database.write() as session:
        session.add(watch)
        watch.until = moment
        if not session.scalar(select(Run.id).filter_by(key=run.key)):
            lifecycle.start_run(session, run, jobs)
