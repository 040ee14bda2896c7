"""`/unskip-ci`."""

from kernelgate_service.gate.commands.base import Call, Command, Declined
from kernelgate_service.gate.skips import COMMENT_PREFIX
from kernelgate_service.pipelines.patterns import ALL, name_key


def unskip(call: Call) -> None:
    names = {name_key(name) for name in call.names()} if call.argument else {ALL}
    kept = {
        key: request
        for key, request in call.pull.skip_requests.items()
        if not key.startswith(COMMENT_PREFIX)
        or names.isdisjoint({ALL, name_key(key.removeprefix(COMMENT_PREFIX))})
    }
    if kept == call.pull.skip_requests:
        raise Declined("No `/skip-ci` comment has that name. To undo a label, remove it.")
    call.pull.skip_requests = kept


COMMAND = Command(
    name="unskip-ci",
    usage="/unskip-ci [NAME]",
    help="Undoes a `/skip-ci` comment, and runs those jobs.",
    handle=unskip,
)
