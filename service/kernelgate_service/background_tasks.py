"""Every background task. A name is also the task's lock, and a signal that wakes it."""

from functools import partial

from kernelgate_service.context import Service
from kernelgate_service.core.background import BackgroundTask as Task
from kernelgate_service.core.database.signals import RUN_CHANGED, WORK_QUEUED
from kernelgate_service.gate import dependencies, events, reconciling, reporting, schedules
from kernelgate_service.gate.vendor_webhooks.sending import send_due
from kernelgate_service.gate.vendor_webhooks.tables import TOPIC as VENDOR_WEBHOOKS
from kernelgate_service.gate.vendor_webhooks.watching import Watcher
from kernelgate_service.github import inbox, outbox, sending, spool
from kernelgate_service.operations.pruning import prune
from kernelgate_service.results.catalogs import prune_catalogs
from kernelgate_service.results.expectations import date_expectations
from kernelgate_service.runs.attempts import DEMANDS_MADE
from kernelgate_service.runs.fleet.pools import POOLS_CHANGED
from kernelgate_service.runs.lifecycle import INPUTS_WANTED
from kernelgate_service.scheduling import demands, leases, notifications, queue
from kernelgate_service.upstreams.pinning import Pinner
from kernelgate_service.verdicts.bisection import probing
from kernelgate_service.verdicts.bisection.tables import TOPIC as BISECTION
from kernelgate_service.verdicts.flaky import review, tracking
from kernelgate_service.verdicts.inquiries import pursue


def server_tasks(service: Service) -> list[Task]:
    """Those of every process that serves HTTP."""
    return [
        Task(spool.TOPIC, 5, service.spool.drain, rest_seconds=0.05, exclusive=False),
        Task("leases", 1, leases.Sweeper(service).sweep, exclusive=False),
    ]


def scheduler_tasks(service: Service) -> list[Task]:
    database, changed = service.database, (RUN_CHANGED,)
    tasks = []
    if service.settings.github:
        names = [repository.name for repository in service.settings.repositories]
        sender = sending.Sender(database, service.github, service.spool, names)
        tasks += [
            Task(inbox.TOPIC, 1, partial(events.handle_due, service)),
            Task(outbox.TOPIC, 1, sender.send_due),
            Task("github-reconcile", 10, reconciling.Reconciler(service).reconcile_due),
        ]
    if service.settings.webhooks:
        tasks += [
            Task("vendor-news", 5, Watcher(service).look),
            Task(VENDOR_WEBHOOKS, 10, partial(send_due, service)),
        ]
    return [
        *tasks,
        Task("schedules", 10, schedules.Schedules(service).fire_due),
        Task("depends-on", 5, partial(dependencies.follow_dependencies, service)),
        Task(INPUTS_WANTED, 3, Pinner(service).pin_waiting),
        Task(DEMANDS_MADE, 30, partial(demands.refuse_unmeetable, database)),
        Task("unserved", 3, partial(queue.watch_unserved, service)),
        Task("notifications", 1, notifications.Notifier(service).notify, (WORK_QUEUED,)),
        Task("redis-users", 2, notifications.RedisUsers(service).apply, (POOLS_CHANGED,)),
        Task("verdicts", 2, partial(pursue, service), changed, gather_seconds=0.25),
        Task(BISECTION, 10, partial(probing.advance_searches, service), changed, gather_seconds=1),
        Task(tracking.TOPIC, 60, review.Reviewer(service).review_and_report),
        Task(
            "github-report",
            2,
            partial(reporting.report_changes, service),
            changed,
            gather_seconds=1,
        ),
        Task("expectations", 10, partial(date_expectations, service)),
        Task("github-forget", 3600, partial(reconciling.forget_old, database)),
        Task("pruning", 3600, partial(prune, service)),
        Task("catalogs", 6 * 3600, partial(prune_catalogs, database)),
    ]
