"""Each vendor's tool for listing cards, and how to read what it prints."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

_BUS_ID = re.compile(r"\s*[0-9A-Fa-f]{4,8}:[0-9A-Fa-f]{2}:[0-9A-Fa-f]{2}\.\d")


@dataclass
class Listing:
    models: dict[str, str]  # By the card's index.
    versions: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Tool:
    command: tuple[str, ...]
    read: Callable[[str], Listing]
    variable: str | None  # Says which cards a process may see.
    backends: tuple[str, ...]  # To try for the known-answer probe.
    env: dict[str, str] = field(default_factory=dict)


def _labelled(text: str, **labels: str) -> dict[str, str]:
    found = {key: re.search(rf"{label}\s*: *([^\s|]+)", text) for key, label in labels.items()}
    return {key: match[1] for key, match in found.items() if match and match[1] != "N/A"}


def _card_rows(text: str) -> list[list[str]]:
    """From each row of a table that has a bus address, the cells before that address."""
    rows = []
    for line in text.splitlines():
        cells = line.split("|")[1:]
        at = next((n for n, cell in enumerate(cells) if _BUS_ID.match(cell)), 0)
        if at and re.match(r"\s*\d+\s+\S", cells[0]):
            rows.append([cell.strip() for cell in cells[:at]])
    return rows


def _read_xpu_smi(text: str) -> Listing:
    models = {}
    for cells in _card_rows(text):
        index, *name, _persistence = cells[0].split()
        models[index] = " ".join(name)
    return Listing(models, _labelled(text, driver="Driver Version", sdk="XPU-RT Version"))


def _read_older_xpu_smi(text: str) -> Listing:
    """The second generation's tool, whose table has the model after the bus address."""
    rows = re.findall(rf"^\| *(\d+) *\|{_BUS_ID.pattern} *\| *([^|]*?) *\|", text, re.MULTILINE)
    return Listing(dict(rows), _labelled(text, driver="Driver Version", sdk="Runtime Version"))


def _read_mx_smi(text: str) -> Listing:
    models = {}
    for first, *more in _card_rows(text):
        index, name = first.split(maxsplit=1)
        # Since version 2.2 the first number is the board's, and the GPU's has a cell of its own.
        models[next((cell.split()[0] for cell in more if cell), index)] = name
    return Listing(models, _labelled(text, driver="Driver Version", sdk="MACA Version"))


def _read_nvidia_smi(text: str) -> Listing:
    rows = re.findall(r"^(\d+), (.+), (\S+)\s*$", text, re.MULTILINE)
    return Listing({i: name for i, name, _ in rows}, {"driver": rows[0][2]} if rows else {})


def _read_system_profiler(text: str) -> Listing:
    chip = re.search(r"Chipset Model: *(.*\S)", text)
    return Listing({"0": chip[1]} if chip and "Metal" in text else {})


TOOLS = {
    "xpu-smi": Tool(("xpu-smi",), _read_xpu_smi, "XPU_VISIBLE_DEVICES", ("paddle:xpu",)),
    "xpu_smi": Tool(("xpu_smi",), _read_older_xpu_smi, "XPU_VISIBLE_DEVICES", ("paddle:xpu",)),
    "mx-smi": Tool(
        ("mx-smi",), _read_mx_smi, "MACA_VISIBLE_DEVICES", ("paddle:metax_gpu", "torch:cuda")
    ),
    "nvidia-smi": Tool(
        ("nvidia-smi", "--query-gpu=index,name,driver_version", "--format=csv,noheader"),
        _read_nvidia_smi,
        "CUDA_VISIBLE_DEVICES",
        ("torch:cuda", "paddle:gpu", "jax:gpu"),
        {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"},  # As nvidia-smi counts. CUDA's own order differs.
    ),
    "macos": Tool(
        ("system_profiler", "SPDisplaysDataType"),
        _read_system_profiler,
        None,
        ("paddle:mps", "torch:mps", "mlx:gpu"),
    ),
}
