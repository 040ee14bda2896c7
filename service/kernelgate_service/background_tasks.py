"""Every background task."""

from kernelgate_service.context import Service
from kernelgate_service.core.background import Chore
from kernelgate_service.core.database.signals import RUN_CHANGED, WORK_QUEUED
from kernelgate_service.gate import dependencies, events, reconciling, reporting, schedules
from kernelgate_service.github import inbox, outbox, sending, spool
from kernelgate_service.operations import pruning
from kernelgate_service.results.expectations import dating
from kernelgate_service.results.pruning import prune_catalogs
from kernelgate_service.runs.attempts import DEMANDS_MADE
from kernelgate_service.runs.fleet.pools import POOLS_CHANGED
from kernelgate_service.runs.lifecycle import INPUTS_WANTED
from kernelgate_service.scheduling import demands, leases, queue
from kernelgate_service.scheduling.doorbell import RedisUsers, Ringer
from kernelgate_service.upstreams import pinning
from kernelgate_service.verdicts import inquiries
from kernelgate_service.verdicts.bisection import probing
from kernelgate_service.verdicts.bisection.tables import CHORE as BISECTION
from kernelgate_service.verdicts.flaky import issues, review, tracking


def _review_and_report(service: Service) -> None:
    review.review(service)
    issues.report(service)


def all_chores() -> list[Chore]:
    return [
        Chore(BISECTION, 10, probing.advance_searches, wake_on=(RUN_CHANGED,), gather_seconds=1),
        Chore("expectations", 10, dating.date_expectations),
        Chore(tracking.CHORE, 60, _review_and_report),
        Chore(DEMANDS_MADE, 30, demands.refuse_unmeetable),
        Chore("doorbell", 1, lambda service: service.shared(Ringer).ring(), (WORK_QUEUED,)),
        Chore("redis-users", 2, lambda s: s.shared(RedisUsers).apply(), (POOLS_CHANGED,)),
        Chore(spool.TOPIC, 5, spool.drain, rest_seconds=0.05, beside_routes=True),
        Chore(inbox.TOPIC, 1, events.handle_due),
        Chore("github-report", 2, reporting.report_changes, (RUN_CHANGED,), gather_seconds=1),
        Chore(outbox.TOPIC, 1, sending.send_due),
        Chore("github-reconcile", 10, reconciling.reconcile_due),
        Chore("github-forget", 3600, reconciling.forget_old),
        Chore("schedules", 10, schedules.fire_due),
        Chore("pruning", 3600, pruning.prune),
        Chore("leases", 1, lambda s: s.shared(leases.Sweeper).sweep(), beside_routes=True),
        Chore("unserved", 3, queue.watch_unserved),
        Chore(INPUTS_WANTED, 3, pinning.pin_waiting),
        Chore("depends-on", 5, dependencies.follow_dependencies),
        Chore("verdicts", 2, inquiries.pursue, wake_on=(RUN_CHANGED,), gather_seconds=0.25),
        Chore("catalogs", 6 * 3600, prune_catalogs),
    ]
