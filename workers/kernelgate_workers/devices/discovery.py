"""A machine's slots: one for each card or group of cards, or else for the CPU."""

import logging
import os
import platform
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib import metadata
from pathlib import Path

from kernelgate_workers import processes
from kernelgate_workers.config import Config, DeviceSettings
from kernelgate_workers.devices.tools import TOOLS, Listing, Tool
from kernelgate_workers.errors import WorkerError
from kernelgate_workers.protocol.git_version import UnusableGit, git_version

log = logging.getLogger(__name__)

_TOOL_SECONDS = 60
_PACKAGES = (
    *("kernelgate", "numpy", "torch", "jax", "mlx"),
    *("paddlepaddle", "paddlepaddle-gpu", "paddlepaddle-xpu"),
)


@dataclass(frozen=True)
class Card:
    id: str  # For a group, its cards' ids with commas between.
    model: str
    visibility: dict[str, str] = field(default_factory=dict)
    tool: Tool | None = None
    variable: str | None = None  # The one of `visibility` that holds its id.

    @property
    def variables(self) -> dict[str, str]:
        return {**self.visibility, "KERNELGATE_DEVICE": self.id}

    def named(self, ids: str) -> "Card":
        """Another card of its kind, or another group."""
        naming = {self.variable: ids} if self.variable else {}
        return replace(self, id=ids, visibility=self.visibility | naming)


def find_cards(settings: DeviceSettings) -> list[Card]:
    tool, models = _discover(settings)
    if not models:
        return [Card(f"cpu{n}", settings.model or _cpu_model()) for n in range(settings.cpu_slots)]
    variable = settings.variable or (tool.variable if tool else None)
    ids = list(dict.fromkeys(settings.ids)) or _visible(list(models), variable)
    if unknown := [card for card in ids if card not in models]:
        raise WorkerError(f"there is no card {unknown[0]}; this machine has {', '.join(models)}")
    size = settings.cards_per_job
    if not ids or len(ids) % size:
        raise WorkerError(f"{len(ids)} visible cards do not make groups of {size}")
    groups = {",".join(ids[at : at + size]): models[ids[at]] for at in range(0, len(ids), size)}
    fixed = tool.env if tool else {}
    return [
        Card(
            group,
            settings.model or model,
            fixed | ({variable: group} if variable else {}),
            tool,
            variable,
        )
        for group, model in groups.items()
    ]


def list_cards(tool: Tool) -> Listing:
    code, printed = processes.capture(tool.command, os.environ, _TOOL_SECONDS)
    listing = tool.read(printed)
    # With one card lost, a tool lists the others and still exits non-zero.
    if not listing.models:
        why = processes.last_line(printed) if code != 0 else "its output has none"
        raise WorkerError(f"{tool.command[0]} found no card: {why}")
    return listing


def software_versions(config: Config) -> dict[str, str]:
    system = f"macOS {platform.mac_ver()[0]}" if platform.mac_ver()[0] else platform.release()
    versions = {"python": platform.python_version(), "system": system}
    try:
        versions["git"] = git_version()
    except UnusableGit as error:
        raise WorkerError(str(error)) from None
    if shutil.which("git-lfs"):
        printed = processes.capture(["git-lfs", "version"], os.environ, _TOOL_SECONDS)[1]
        versions["git-lfs"] = printed.partition(" ")[0].removeprefix("git-lfs/")
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    for name, command in config.versions.items():
        code, printed = processes.capture(command, os.environ, _TOOL_SECONDS)
        if code != 0:
            raise WorkerError(f"versions.{name} failed: {processes.last_line(printed)}")
        versions[name[:100]] = " ".join(printed.split())[:200]
    return versions


def _discover(settings: DeviceSettings) -> tuple[Tool | None, dict[str, str]]:
    if named := TOOLS.get(settings.discover):
        return named, list_cards(named).models
    if settings.discover == "auto" and not settings.ids:
        for tool in TOOLS.values():
            try:
                if shutil.which(tool.command[0]):
                    return tool, list_cards(tool).models
            except WorkerError as error:
                log.warning("%s", error)
    return None, dict.fromkeys(settings.ids, "")


def _visible(ids: list[str], variable: str | None) -> list[str]:
    """The worker keeps to the cards that it was itself allowed."""
    if variable is None or variable not in os.environ:
        return ids
    return re.findall(r"[^,\s]+", os.environ[variable])


def _cpu_model() -> str:
    with suppress(OSError):
        if name := re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.M):
            return name[1]
    return f"{platform.machine()} CPU"
