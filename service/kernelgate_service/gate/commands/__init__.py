"""Bot commands. Each file here that defines `COMMAND` is one, and `/help` is made from them."""

import difflib
import functools
import importlib
import pkgutil

from kernelgate_service.gate.commands.base import Command
from kernelgate_service.gate.commands.parsing import command_key

_NEAR = 0.75  # Anything further from our commands is taken to be another bot's.


@functools.cache
def all_commands() -> list[Command]:
    modules = (
        importlib.import_module(m.name) for m in pkgutil.iter_modules(__path__, f"{__name__}.")
    )
    return [module.COMMAND for module in modules if hasattr(module, "COMMAND")]


def nearest_command(name: str) -> Command | None:
    """The one that has this name, or nearly."""
    known = {key: command for command in all_commands() for key in command.keys}
    key = command_key(name[:100])
    matches = difflib.get_close_matches(key, known, n=1, cutoff=_NEAR)
    if key.startswith("rerun"):  # As in /rerun-all-failed.
        matches.append("rerun")
    return known[matches[0]] if matches else None
