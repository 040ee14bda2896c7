from kernelgate_service.chores import Chore
from kernelgate_service.database.signals import WORK_QUEUED
from kernelgate_service.fleet.doorbell import RedisUsers, Ringer
from kernelgate_service.fleet.pools import POOLS_CHANGED
from kernelgate_service.runs.attempts import DEMANDS_MADE
from kernelgate_service.scheduling.demands import refuse_unmeetable

CHORES = [
    Chore(DEMANDS_MADE, 30, refuse_unmeetable),
    Chore("doorbell", 1, lambda service: service.shared(Ringer).ring(), (WORK_QUEUED,)),
    Chore("redis-users", 2, lambda service: service.shared(RedisUsers).apply(), (POOLS_CHANGED,)),
]
