"""Reading `HOME/kernelgate.toml`, and the environment variables that override it."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from pydantic import ValidationError

from kernelgate_service.core.errors import SetupError
from kernelgate_service.core.settings import FILE_NAME, Settings
from kernelgate_service.gate.commands import all_commands
from kernelgate_service.gate.skips import label_target
from kernelgate_service.pipelines.errors import suggestion
from kernelgate_workers.protocol.settings_files import Unreadable, explained, read_toml


def load_settings(home: Path, environment: Mapping[str, str] = os.environ) -> Settings:
    """A missing file means the defaults. `KERNELGATE_SECTION__KEY` overrides a key."""
    path = home / FILE_NAME
    try:
        data = read_toml(path) if path.exists() else {}
    except Unreadable as error:
        raise SetupError(str(error)) from None
    for variable, value in environment.items():
        section, _, key = variable.removeprefix("KERNELGATE_").lower().partition("__")
        overrides = variable.startswith("KERNELGATE_") and key and value
        if overrides and isinstance(data.setdefault(section, {}), dict):
            data[section][key] = value
    try:
        settings = Settings.model_validate(data)
    except ValidationError as error:
        raise SetupError(explained(path, error, Settings)) from None
    if problems := [f"{path}: {problem}" for problem in _unknown_commands(settings)]:
        raise SetupError("\n".join(problems))
    return settings


def _unknown_commands(settings: Settings) -> Iterator[str]:
    """A misspelt rule would leave the looser default in force."""
    known = [command.name for command in all_commands()]
    for index, repository in enumerate(settings.repositories):
        for name in repository.allow:
            if name not in known and not label_target(name):
                hint = suggestion(name, known, "commands")
                yield f"repositories[{index}].allow: '{name}' is not a command; {hint}"
