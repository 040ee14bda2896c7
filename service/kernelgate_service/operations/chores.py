from kernelgate_service.chores import Chore
from kernelgate_service.operations.pruning import prune

CHORES = [Chore("pruning", 3600, prune)]
