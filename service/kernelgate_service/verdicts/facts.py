"""What the rules are told, and what they answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from kernelgate_service.runs.states import Verdict


class Size(NamedTuple):
    """How bad one kind of failure is, or the failure in one of several reports."""

    kind: str
    error_ulps: float = 0
    wrong: int = 0  # Elements, or repeats of the test.


class Failure(NamedTuple):
    exact: str  # See `results.signatures`.
    loose: str
    error_ulps: float | None = None
    wrong_value: bool = False  # A kernel ran to its end and gave a wrong answer.
    numbers: tuple[float, ...] = ()  # Those in its message.
    sizes: tuple[Size, ...] = ()  # An older report gives none.
    statement: str = ""  # The one of the test that failed, where the report shows it.


class Trial(NamedTuple):
    """One execution of one test."""

    failure: Failure | None
    in_full_suite: bool = False  # With the rest of its job, not in isolation.
    recent: bool = True  # Since a person last asked for a re-run.
    run_id: int | None = None
    # What differed in an earlier run of the same change.
    differs: Literal["base", "inputs"] | None = None


@dataclass(frozen=True)
class Known:
    """How a test has flaked on branches and in unrelated pull requests."""

    failures: Sequence[Failure]
    rate: float  # The highest that its record supports.
    sightings: int
    run_id: int | None = None  # The latest.
    risen_in: int | None = None  # The run since which it flakes more often than it did.


@dataclass(frozen=True, slots=True)
class Facts:
    head: Sequence[Trial]  # In order. At least one failed.
    base: Sequence[Trial] = ()
    known: Known | None = None
    quarantined: bool = False
    disabled: bool = False
    absent_on_base: bool = False
    sampled: bool = False  # One of many failures, of which a sample failed again.
    changed: bool = False  # The change edits this test.


@dataclass(frozen=True)
class Policy:
    # What the base is: a change's own, the branch's previous run, or nothing.
    against: Literal["base", "previous", "nothing"] = "base"
    base_name: str = "the base"
    confirmations: int = 1
    repeats: int = 8
    longest_streak: int = 8  # However slow a round is, since a short one blames a flake.
    whole_repeats: int = 3  # For rounds of the whole job.
    always_in_full_suite: bool = False
    head_open: bool = True  # False once no further round may run on that side.
    base_open: bool = True


@dataclass(frozen=True, slots=True)
class Decision:
    verdict: Verdict
    evidence: str
    run_id: int | None = None
    # A wrong value seen once. It blocks, and is remembered in case it shows elsewhere.
    first_sight: bool = False


@dataclass(frozen=True, slots=True)
class Need:
    """A further round that would help to decide."""

    side: Literal["head", "base"]
    card: Literal["another", "same", "any"] = "any"  # Than the one that it first failed on.
    in_full_suite: bool = False
