"""`/unquarantine`."""

from kernelgate_service.gate.commands.base import Call, Command, Declined
from kernelgate_service.gate.permissions import WRITE
from kernelgate_service.github import markup
from kernelgate_service.verdicts.flaky import quarantine


def release(call: Call) -> str:
    test = call.argument.strip('`"“”')
    if not test:
        raise Declined("Name a test: `/unquarantine TEST`.")
    held = [each for each in quarantine.active(call.session, call.repository) if not each.private]
    try:
        name = quarantine.release_by_hand(call.session, held, test, call.user)
    except quarantine.QuarantineError as refusal:
        raise Declined(markup.plain(str(refusal))) from None
    return f"{markup.code(name)} is out of quarantine."


COMMAND = Command(
    name="unquarantine",
    usage="/unquarantine TEST",
    help="Releases a test from quarantine.",
    handle=release,
    who=(WRITE,),
)
