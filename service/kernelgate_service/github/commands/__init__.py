"""Bot commands. Each file here that defines `COMMAND` is one, and `/help` is made from them."""

import functools
import importlib
import pkgutil

from kernelgate_service.github.commands.base import Command


@functools.cache
def all_commands() -> list[Command]:
    modules = (
        importlib.import_module(m.name) for m in pkgutil.iter_modules(__path__, f"{__name__}.")
    )
    return [module.COMMAND for module in modules if hasattr(module, "COMMAND")]
