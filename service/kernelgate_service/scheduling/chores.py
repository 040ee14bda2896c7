from kernelgate_service.chores import Chore
from kernelgate_service.scheduling.leases import Sweeper
from kernelgate_service.scheduling.queue import watch_unserved

CHORES = [
    Chore("leases", 1, lambda service: service.shared(Sweeper).sweep(), beside_routes=True),
    Chore("unserved", 3, watch_unserved),
]
