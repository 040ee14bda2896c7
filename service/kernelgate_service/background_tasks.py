"""Every background loop and Celery task. A name is also a lock, and a signal that wakes it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from kernelgate_service.context import Service
from kernelgate_service.core import background
from kernelgate_service.core.background import BackgroundTask as Loop
from kernelgate_service.core.database.signals import RUN_CHANGED, WORK_QUEUED
from kernelgate_service.core.tasks import Queue, Task, Tasks
from kernelgate_service.gate import dependencies, events, reconciling, reporting, schedules
from kernelgate_service.gate.vendor_webhooks.sending import send_due
from kernelgate_service.gate.vendor_webhooks.tables import TOPIC as VENDOR_WEBHOOKS
from kernelgate_service.gate.vendor_webhooks.watching import Watcher
from kernelgate_service.github import inbox, outbox, sending, spool
from kernelgate_service.operations import stalls
from kernelgate_service.operations.pruning import prune
from kernelgate_service.results import expectations
from kernelgate_service.results.catalogs import prune_catalogs
from kernelgate_service.runs.attempts import DEMANDS_MADE
from kernelgate_service.runs.fleet.pools import POOLS_CHANGED
from kernelgate_service.runs.lifecycle import INPUTS_WANTED
from kernelgate_service.scheduling import demands, leases, notifications, queue
from kernelgate_service.upstreams.pinning import Pinner
from kernelgate_service.verdicts import judging, judging_task
from kernelgate_service.verdicts.bisection import probing
from kernelgate_service.verdicts.bisection.tables import TOPIC as BISECTION
from kernelgate_service.verdicts.flaky import review, tracking


@contextmanager
def running(
    service: Service,
    loops: Sequence[Loop],
    *,
    enqueuing: bool = True,
    queues: Collection[Queue] = tuple(Queue),
    tasks: Sequence[Task] | None = None,
) -> Iterator[None]:
    """Runs `loops`, and works on `queues`."""
    tasks = celery_tasks(service) if tasks is None else tasks
    ours = Tasks(service.database, service.home, service.settings.broker.url, tasks)
    sweeps = ours.sweeps() if enqueuing else []
    with ours.working(queues), background.running(service.database, [*loops, *sweeps]):
        yield


def celery_tasks(service: Service) -> list[Task]:
    database, pinner = service.database, Pinner(service)
    repositories = dict.fromkeys(each.name for each in service.settings.repositories).copy
    due_runs, judge = partial(judging_task.due_runs, database), judging_task.judge_run
    tasks = [
        Task(judging.TOPIC, Queue.REPORTS, 1, due_runs, partial(judge, service), (RUN_CHANGED,)),
        Task(INPUTS_WANTED, Queue.GIT, 3, pinner.due, pinner.pin_waiting),
        Task("schedules", Queue.UPKEEP, 10, repositories, schedules.Schedules(service).fire_due_of),
        Task(
            BISECTION,
            Queue.UPKEEP,
            10,
            partial(probing.due_repositories, database),
            partial(probing.advance_searches, service),
            (RUN_CHANGED,),
            rest_seconds=0.5,
        ),
        Task(
            "expectations",
            Queue.UPKEEP,
            10,
            partial(expectations.due_repositories, database),
            partial(expectations.date_expectations, service),
        ),
    ]
    if service.settings.github:
        handle, reconciler = partial(events.handle_lane, service), reconciling.Reconciler(service)
        tasks += [
            Task(topic, queue, 1, partial(events.due_lanes, database, topic), handle)
            for topic, queue in ((inbox.TOPIC, Queue.EVENTS), (inbox.GIT_TOPIC, Queue.GIT))
        ]
        tasks += [
            Task("github-reconcile", Queue.UPKEEP, 10, repositories, reconciler.reconcile_if_due),
            Task(
                "depends-on",
                Queue.EVENTS,
                5,
                partial(dependencies.due_repositories, database),
                partial(dependencies.follow_dependencies, service),
            ),
        ]
    return tasks


def server_tasks(service: Service) -> list[Loop]:
    """Those of every process that serves HTTP."""
    return [
        Loop(spool.TOPIC, 5, service.spool.drain, rest_seconds=0.05, exclusive=False),
        Loop("leases", 1, leases.Sweeper(service).sweep, exclusive=False),
    ]


def scheduler_tasks(service: Service) -> list[Loop]:
    database, changed = service.database, (RUN_CHANGED,)
    tasks = []
    if service.settings.github:
        names = [repository.name for repository in service.settings.repositories]
        sender = sending.Sender(database, service.github, names)
        tasks += [
            Loop(outbox.TOPIC, 1, sender.send_due),
        ]
    if service.settings.webhooks:
        tasks += [
            Loop("vendor-news", 5, Watcher(service).look),
            Loop(VENDOR_WEBHOOKS, 10, partial(send_due, service)),
        ]
    return [
        *tasks,
        Loop(DEMANDS_MADE, 30, partial(demands.refuse_unmeetable, database)),
        Loop("stalls", 5, partial(stalls.show_on_checks, service)),
        Loop("unserved", 3, partial(queue.watch_unserved, service)),
        Loop(
            "notifications",
            1,
            notifications.Notifier(service).notify,
            (WORK_QUEUED,),
            rest_seconds=0.05,
        ),
        Loop("redis-users", 2, notifications.RedisUsers(service).apply, (POOLS_CHANGED,)),
        Loop(tracking.TOPIC, 60, review.Reviewer(service).review_and_report),
        Loop(
            "github-report",
            2,
            reporting.Reporter(service).report_changes,
            changed,
            gather_seconds=1,
        ),
        Loop("github-forget", 3600, partial(reconciling.forget_old, database)),
        Loop("pruning", 3600, partial(prune, service)),
        Loop("catalogs", 6 * 3600, partial(prune_catalogs, database)),
    ]
