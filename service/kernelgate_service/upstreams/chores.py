from kernelgate_service.chores import Chore
from kernelgate_service.github.dependencies import follow_dependencies
from kernelgate_service.runs.lifecycle import INPUTS_WANTED
from kernelgate_service.upstreams.pinning import pin_waiting

CHORES = [Chore(INPUTS_WANTED, 3, pin_waiting), Chore("depends-on", 5, follow_dependencies)]
