"""What is stored with a run: its jobs as the pipeline asks for them, and how to attempt each."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from kernelgate_workers.protocol.messages import Cache, Conform, CTest, Publish

_STEP_NAME_LENGTH = 100


class Coverage(BaseModel):
    report: str  # lcov or Cobertura
    minimum: float = 80  # Percent of the changed lines.


class Input(BaseModel):
    """Something from upstream: a repository's source, a job's build of it, or a package."""

    name: str
    repository: str | None = None
    ref: str | None = None  # Left out, the default branch.
    job: str | None = None
    files: list[str] = []
    path: str = ""
    package: str | None = None
    index: str | None = None
    version: str = ""  # The versions that will do.

    pinned: str | None = None  # A commit, or a package's version.
    attempt_id: int | None = None  # For a build, the attempt that made it.
    pulls: list[int] = []  # The upstream's pull requests that are merged into it.
    private: bool = False

    @property
    def is_pinned(self) -> bool:
        return self.pinned is not None and (self.job is None or self.attempt_id is not None)

    @property
    def origin(self) -> str:
        return self.package or self.repository or ""

    @property
    def short(self) -> str:
        return (self.pinned or "")[: None if self.package else 7]

    def at(self, pinned: str | None) -> "Input":
        """As it was declared, but for `pinned`."""
        return self.model_copy(update={"pinned": pinned, "attempt_id": None, "pulls": []})

    def same_source(self, other: "Input") -> bool:
        mine, theirs = ((i.name, i.origin.lower(), i.job, i.index) for i in (self, other))
        return mine == theirs


class Dependency(BaseModel):
    """A pull request that is tested together with another."""

    repository: str
    number: int
    head: str | None
    base: str


def without_shard(name: str, shard: str | None) -> str:
    """`ops (xpu2, 1/3)` becomes `ops (xpu2)`, and `ops (1/3)` becomes `ops`."""
    if shard and name.endswith(f", {shard})"):
        return name.removesuffix(f", {shard})") + ")"
    return name.removesuffix(f" ({shard})") if shard else name


class PlannedJob(BaseModel):
    name: str
    pool: str
    group: str | None = None
    family: str | None = None  # Its name in the pipeline, where a matrix or shards made several.
    needs: list[str] = []
    required: bool = True
    skippable: bool = True
    private: bool = False
    filtered: str | None = None  # Why it does not run this time.

    setup: str | None = None
    run: str | None = None
    steps: list[str] = []  # Those two, divided, where either has several.
    pipefail: bool = False
    conform: Conform | None = None
    ctest: CTest | None = None
    publish: Publish | None = None
    inputs: list[Input] = []  # Its own and its needs'.
    submodules: list[str] | None = None  # Patterns of those to check out. None: all.
    lfs: bool = False
    image: str | None = None
    cards: int = 1
    labels: dict[str, list[str]] = {}
    env: dict[str, str] = {}
    secrets: list[str] = []
    caches: list[Cache] = []
    timeout_minutes: float = 60

    artifacts: list[str] = []
    trees: list[str] = []
    gets_trees: bool = False  # From one of its needs.
    junit: list[str] = []
    benchmark: str | None = None  # The file that `kernelgate bench` writes.
    coverage: Coverage | None = None
    # Changed files to the ops that they affect, for conformance jobs: path pattern -> op names.
    select: dict[str, list[str]] = {}
    unjudged_kernels: str = "warn"  # Or "block". See the pipeline's `ConformBlock`.

    @property
    def shard(self) -> str | None:
        """Such as 2/3."""
        return self.conform.shard if self.conform else self.env.get("KERNELGATE_SHARD")

    @property
    def unsharded_name(self) -> str:
        return without_shard(self.name, self.shard)

    @property
    def commands(self) -> list[str]:
        """The shell text of each step that the pipeline wrote."""
        return self.steps or [text for text in (self.setup, self.run) if text]

    @property
    def has_tests(self) -> bool:
        return bool(self.junit or self.ctest or self.conform)

    @property
    def step_names(self) -> list[str]:
        """Of its commands, and then of the suite or CTest."""
        own = ["conform"] if self.conform else ["ctest"] if self.ctest else []
        return [*map(_first_line, self.commands), *own]

    @property
    def demands(self) -> dict[str, Any] | None:
        """What it asks of a worker. None where any of its pool will do."""
        labels = {"git-lfs": ["*"], **self.labels} if self.lfs else self.labels
        asked = self.cards > 1 or labels or self.image
        if asked or self.inputs or self.ctest or self.publish or self.trees or self.gets_trees:
            return {"cards": self.cards, "labels": labels, "image": self.image}
        return None

    @property
    def inputs_key(self) -> str | None:
        """Equal for two jobs that got the same from upstream. None with no inputs, or no pins."""
        if not self.inputs or not all(each.is_pinned for each in self.inputs):
            return None
        pins = sorted((each.name, each.pinned, each.attempt_id) for each in self.inputs)
        return hashlib.sha256(json.dumps(pins).encode()).hexdigest()[:32]


def _first_line(script: str) -> str:
    whole = script.strip()
    line = whole.partition("\n")[0][:_STEP_NAME_LENGTH]
    return line if line == whole else f"{line} …"


@dataclass(frozen=True)
class AttemptPlan:
    only_tests: list[str] | None = None
    without_tests: list[str] | None = None  # Excused failures, left out to show what they hide.
    avoid_device: str | None = None  # Honoured where the pool has another.
    require_device: str | None = None  # Dropped if that card goes away.
    confirming: bool = False  # A further round of the same attempt, not a new number.
    requested_by: str | None = None


WHOLE_JOB = AttemptPlan()
