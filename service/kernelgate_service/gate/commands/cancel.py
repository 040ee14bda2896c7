"""`/cancel`."""

from kernelgate_service.gate.commands.base import Call, Command, Declined
from kernelgate_service.runs import lifecycle


def cancel(call: Call) -> None:
    if call.argument.lower() not in ("", "all"):
        raise Declined("`/cancel` stops the whole run, and takes no name.")
    if not lifecycle.cancel(call.session, call.run, f"Cancelled by {call.user}."):
        raise Declined("Nothing is running.")


COMMAND = Command(
    name="cancel",
    usage="/cancel",
    help="Stops the jobs that have not finished.",
    handle=cancel,
    perishable=True,
)
