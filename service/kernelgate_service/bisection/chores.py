from kernelgate_service.bisection.probing import advance_searches
from kernelgate_service.bisection.tables import CHORE
from kernelgate_service.chores import Chore
from kernelgate_service.database.signals import RUN_CHANGED

CHORES = [Chore(CHORE, 10, advance_searches, wake_on=(RUN_CHANGED,), gather_seconds=1)]
