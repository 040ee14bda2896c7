"""A wrapper's command line, and what has to be set again inside it."""

import importlib.util
import os
import re
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from kernelgate_workers.config import PLACEHOLDER, VARIABLE_NAME, JobSettings
from kernelgate_workers.devices.discovery import Card
from kernelgate_workers.environment import base_environment, inherited

# Paths and locales are left to the image, unless `pass_env` names them.
_OF_ANY_SYSTEM = ("TZ", "USER", "LOGNAME", "OMP_NUM_THREADS", "DYLD_*")
_SHELLS_OWN = re.compile(r"BASH.*|SHELLOPTS|SHLVL|E?UID|PPID|(OLD)?PWD|_")
_PACKAGES = ("kernelgate_cli", "kernelgate_conformance", "kernelgate_service", "kernelgate_workers")
_SYSTEMS_OWN = ("/", "/usr", "/usr/local")  # Mounting one would replace the image's.


@dataclass(frozen=True)
class Wrapping:
    settings: JobSettings
    card: Card
    folder: Path
    mirrors: Path
    image: str
    name: str

    @property
    def command(self) -> list[str]:
        return self._filled(self.settings.wrapper)

    @property
    def cleanup(self) -> list[str]:
        return self._filled(self.settings.wrapper_cleanup)

    @property
    def passed_on(self) -> dict[str, str]:
        """The worker's own variables. Docker forwards none, and macOS drops DYLD_* at a shell."""
        outside, named = base_environment(self.settings), self.settings.pass_env
        own = {"HOME", "TMPDIR", "PATH"}.difference(named)  # Not even `*` replaces the job's.
        return {
            name: outside[name]
            for name in inherited([*_OF_ANY_SYSTEM, *named]).keys() - own
            if re.fullmatch(VARIABLE_NAME, name) and not _SHELLS_OWN.fullmatch(name)
        }

    @property
    def card_variables(self) -> dict[str, str]:
        card = self.card
        if self.settings.wrapper and self.settings.renumber_cards and card.variable:
            numbers = ",".join(map(str, range(len(card.id.split(",")))))
            return card.variables | {card.variable: numbers}
        return card.variables

    def _filled(self, template: list[str]) -> list[str]:
        single = {
            "folder": self.folder,
            "workspace": self.folder / "workspace",
            "mirrors": self.mirrors,
            "device": self.card.id,
            "image": self.image,
            "name": self.name,
            "uid": os.getuid(),
            "gid": os.getgid(),
            "python_prefix": sys.prefix,
        }
        several = {"card": self.card.id.split(","), "python_folder": python_folders()}
        words = []
        for option, name in _options(template):
            for value in several[name] if name else [""]:
                values = {**single, name: value}
                words += [_fill(word, values) for word in option]
        return words


@cache
def python_folders() -> list[str]:
    """All that the worker's Python needs to run the suite: itself, and what is installed in it."""
    found = {sys.prefix, sys.base_prefix, os.path.realpath(sys.base_prefix)}
    for spec in map(importlib.util.find_spec, (*_PACKAGES, "numpy")):
        if spec and spec.origin:
            found.add(str(Path(spec.origin).parents[1]))
    folders = [Path(each) for each in sorted(found.difference(_SYSTEMS_OWN))]
    return [str(each) for each in folders if not set(each.parents).intersection(folders)]


def _options(template: list[str]) -> list[tuple[list[str], str]]:
    """Its words in runs, each with the placeholder that it is repeated for, if any.

    A repeated run starts at an option, and ends at that option's last word with the placeholder.
    """
    runs: list[tuple[list[str], str]] = []
    for written in template:
        # One device file cannot stand for several cards.
        word = written.replace("{device}", "{card}") if "/dev/" in written else written
        names = {"card", "python_folder"}.intersection(PLACEHOLDER.findall(word))
        name = min(names, default="")
        if runs and not word.startswith("-") and (name or not runs[-1][1]):
            words, before = runs[-1]
            if words[0].startswith("-") and before in ("", name):
                runs[-1] = ([*words, word], name)
                continue
        runs.append(([word], name))
    return runs


def _fill(word: str, values: dict[str, object]) -> str:
    return PLACEHOLDER.sub(lambda found: str(values[found[1]]), word)
