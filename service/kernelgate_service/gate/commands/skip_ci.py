"""`/skip-ci`."""

from kernelgate_service.gate.commands.base import Call, Command, Declined
from kernelgate_service.gate.permissions import WRITE
from kernelgate_service.gate.skips import COMMENT_PREFIX
from kernelgate_service.pipelines.patterns import folded


def skip(call: Call) -> None:
    if not call.argument or not call.run.jobs:
        raise Declined("Name a job, group or pool of this run, as in `/skip-ci xpu`.")
    request = {"by": call.user, "head": call.run.sha}
    added = {f"{COMMENT_PREFIX}{folded(name)}": request for name in call.names()}
    call.pull.skip_requests = call.pull.skip_requests | added


COMMAND = Command(
    name="skip-ci",
    usage="/skip-ci NAME",
    help="Skips a job, group or pool, as the label `skip-ci: NAME` does.",
    handle=skip,
    who=(WRITE,),
)
