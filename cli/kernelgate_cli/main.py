"""The entry point: finds subcommands in `commands/` and imports only the one asked for."""

import importlib
import os
import pkgutil
from functools import cache

import click

from kernelgate_cli import commands


@cache
def _names() -> list[str]:
    names = (module.name for module in pkgutil.iter_modules(commands.__path__))
    return sorted(name.replace("_", "-") for name in names if not name.startswith("_"))


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return _names()

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        known = self.list_commands(ctx)
        if cmd_name not in known:
            import difflib

            nearest = difflib.get_close_matches(cmd_name, known, n=1)
            if nearest and not ctx.resilient_parsing:
                ctx.fail(f"No such command {cmd_name!r}. Did you mean {nearest[0]!r}?")
            return None
        module = importlib.import_module(f"{commands.__name__}.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="""\b
For completion, in bash or with zsh_source in zsh:
  eval "$(_KERNELGATE_COMPLETE=bash_source kernelgate)\"""",
)
@click.version_option(package_name="kernelgate", message="kernelgate %(version)s")
@click.pass_context
def main(context: click.Context) -> None:
    """Judge vendors' kernels, and gate pull requests on the result."""
    if os.environ.get("NO_COLOR"):
        context.color = False
