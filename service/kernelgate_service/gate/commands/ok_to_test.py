"""`/ok-to-test`."""

import re

from kernelgate_service.gate.commands.base import Call, Command, Declined
from kernelgate_service.gate.permissions import WRITE
from kernelgate_service.gate.pull_facts import head_at


def ok_to_test(call: Call) -> None:
    head = call.run.sha
    word = call.argument.lower().partition(" ")[0].strip("`.,")
    named = re.fullmatch(r"(?:\S*/)?([0-9a-f]{7,64})", word)  # A commit, or a link to one.
    if not named and re.fullmatch(r"[0-9a-f]*\d[0-9a-f]*", word):
        raise Declined(f"Name the commit by at least 7 characters: `/ok-to-test {head[:12]}`.")
    meant = named[1] if named else head_at(call.pull, call.made_at)
    if not meant or not head.startswith(meant):
        approves = f"`{meant[:12]}`" if meant else "an earlier commit"
        raise Declined(
            f"That approves {approves}, but the head is now `{head[:12]}`. "
            f"Look at it, then comment `/ok-to-test {head[:12]}`."
        )
    call.pull.ok_to_test = head


COMMAND = Command(
    name="ok-to-test",
    usage="/ok-to-test [COMMIT]",
    help="Lets one commit from an outside contributor run, without secrets.",
    handle=ok_to_test,
    who=(WRITE,),
)
