"""`/quarantine`."""

import re

from kernelgate_service.gate.commands.base import Call, Command, Declined
from kernelgate_service.gate.permissions import WRITE
from kernelgate_service.github import markup
from kernelgate_service.verdicts.flaky import quarantine

_USAGE = "/quarantine [--disable] TEST REASON"
_ARGUMENT = re.compile(r"(--disable )?(?:`(.+?)`|\"(.+?)\"|“(.+?)”|(\S+)) ?(.*)", re.DOTALL)


def hold(call: Call) -> str:
    asked = _ARGUMENT.fullmatch(call.argument)
    if not asked:
        raise Declined(f"Name a test and say why: `{_USAGE}`.")
    try:
        held = quarantine.add_by_hand(
            call.session,
            call.service.settings.verdicts.quarantine,
            call.repository,
            next(filter(None, asked.groups()[1:5])),
            reason=asked[6],
            by=call.user,
            disabled=bool(asked[1]),
        )
    except quarantine.QuarantineError as refusal:
        raise Declined(markup.plain(str(refusal))) from None
    effect = "still runs, and its flakes do not block"
    if held.disabled:
        effect = "no longer runs, and does not block where a runner runs it all the same"
    return (
        f"{markup.code(held.name)} is in quarantine: it {effect}. "
        "`/re-run all-failed` applies that to this pull request."
    )


COMMAND = Command(
    name="quarantine",
    usage=_USAGE,
    help="Keeps a test's flakes from blocking, or stops it running. Quote a name with spaces.",
    handle=hold,
    who=(WRITE,),
)
