from kernelgate_service.chores import Chore
from kernelgate_service.database.signals import RUN_CHANGED
from kernelgate_service.results.pruning import prune_catalogs
from kernelgate_service.verdicts.inquiries import pursue

CHORES = [
    Chore("verdicts", 2, pursue, wake_on=(RUN_CHANGED,), gather_seconds=0.25),
    Chore("catalogs", 6 * 3600, prune_catalogs),
]
