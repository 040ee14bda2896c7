"""`/cancel`."""

from kernelgate_service.gate.commands.base import Call, Command, Declined
from kernelgate_service.runs import lifecycle
from kernelgate_service.verdicts.cancelling import cancel_jobs


def cancel(call: Call) -> None:
    why = f"Cancelled by {call.user}."
    if call.argument.lower() in ("", "all"):
        if not lifecycle.cancel(call.session, call.run, why):
            raise Declined("Nothing is running.")
    elif not cancel_jobs(call.session, call.run, call.jobs(), why):
        raise Declined("That has already finished.")


COMMAND = Command(
    name="cancel",
    usage="/cancel [NAME]",
    help="Stops the jobs that have not finished, or only a job, group or pool.",
    handle=cancel,
    perishable=True,
)
