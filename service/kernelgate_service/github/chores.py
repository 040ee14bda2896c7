"""The gate's background work."""

from kernelgate_service.chores import Chore
from kernelgate_service.database.signals import RUN_CHANGED
from kernelgate_service.github import (
    events,
    inbox,
    outbox,
    reconciling,
    reporting,
    schedules,
    sending,
    spool,
)

CHORES = [
    Chore(spool.TOPIC, 5, spool.drain, rest_seconds=0.05, beside_routes=True),
    Chore(inbox.TOPIC, 1, events.handle_due),
    Chore("github-report", 2, reporting.report_changes, wake_on=(RUN_CHANGED,), gather_seconds=1),
    Chore(outbox.TOPIC, 1, sending.send_due),
    Chore("github-reconcile", 10, reconciling.reconcile_due),
    Chore("github-forget", 3600, reconciling.forget_old),
    Chore("schedules", 10, schedules.fire_due),
]
