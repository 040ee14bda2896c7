"""A report's contents, whatever its format."""

import hashlib
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kernelgate_conformance.report import UNEXPECTED, CaseResult, ListedCall, RegisteredKernel

# A status is stored as its place here, so this only ever grows at the end.
STATUSES = (
    "passed",
    "failed",
    "crashed",
    "timeout",
    "unsupported",
    "fallback",
    "skipped",
    "xfailed",
    "xpassed",
)
FAILING = UNEXPECTED
PASSING = frozenset({"passed", "xfailed"})

MAX_CASES = 2_000_000
MAX_NAME = 1000
MAX_MESSAGE = 2000
MAX_OUTPUT = 8000

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\x85\u2028\u2029\ud800-\udfff]+")


class Group(NamedTuple):
    """Where a conformance case falls in the matrix."""

    op: str
    dtype: str
    kind: str
    variant: str
    family: str = ""


@dataclass(slots=True)
class Detail:
    """Kept for every case that did more than pass."""

    message: str = ""
    output: str = ""
    failure: str = ""  # Its kind: one of the suite's, or the type of a JUnit failure.
    exact: str = ""  # See `signatures`.
    loose: str = ""
    error_ulps: float | None = None
    # For each JUnit report that holds it, how often it failed there, or -1 if it was skipped.
    copies: list[int] | None = None
    retried: bool = False  # It failed, and passed when its own runner tried again.
    reproduce: str | None = None
    samples: list[list[float]] | None = None
    notes: dict[str, str] | None = None
    failures: list[dict[str, Any]] | None = None  # The suite's `FailureSize`s, worst first.
    relaxed: list[str] | None = None  # The relaxations without which it would not have passed.
    kernels: list[str] | None = None  # The device's own that it ran.
    frame: str | None = None  # Where it crashed.
    framework_defect: str | None = None


class Case(NamedTuple):
    status: str
    group: Group | None = None
    seconds: float = 0
    detail: Detail | None = None


@dataclass(frozen=True)
class KernelReport:
    """Which of the device's kernels a conformance job judged."""

    kinds: list[str]  # Those that it was asked to run.
    registered: list[RegisteredKernel] | None  # None where the backend cannot know.


@dataclass(frozen=True)
class CallsReport:
    """A job's file of calls, and the cases that make them as they were given."""

    calls: list[ListedCall]
    cases: list[CaseResult]


class ReportFile(NamedTuple):
    witness: str | None  # A test that passed in it.
    failed: bool


@dataclass
class Parsed:
    """All the reports of one attempt."""

    cases: dict[str, Case] = field(default_factory=dict)
    # Why the cases may not be all that the job was meant to run.
    problems: list[str] = field(default_factory=list)
    files: dict[str, ReportFile] = field(default_factory=dict)  # The JUnit reports, by path.
    stopped: bool = False  # In one of those, the last test that ran failed.
    went_on: bool = False  # In one of those, a test passed after another had failed.
    backend: str | None = None  # These come with a conformance report.
    profile: str | None = None
    accuracy: list[dict[str, Any]] = field(default_factory=list)
    kernels: KernelReport | None = None
    calls: CallsReport | None = None


def clean_name(name: str) -> str:
    """One line of bounded length. Names that differ only past the limit stay distinct."""
    if not name.isprintable():
        name = _UNPRINTABLE.sub(" ", name)
    if len(name) <= MAX_NAME:
        return name
    return f"{name[: MAX_NAME - 17]}…{hashlib.sha256(name.encode()).hexdigest()[:16]}"


def clip(text: str, limit: int) -> str:
    """Keeps both ends, since a traceback's last lines matter as much as its first."""
    if len(text) > limit:
        text = f"{text[: limit // 2]} … {text[3 - limit // 2 :]}"
    return text if text.isascii() else text.encode(errors="replace").decode()
