from kernelgate_service.chores import Chore

CHORES = [Chore("checkpoint", 1, lambda service: service.database.checkpoint())]
