"""What git says of one head on one base: the merge, the diff and both pipelines."""

from functools import cached_property, lru_cache

from kernelgate_service.context import Service
from kernelgate_service.core.git import diffs
from kernelgate_service.core.git.mirror import GitError, MergeConflict, Mirror, Pinned
from kernelgate_service.gate import merging
from kernelgate_service.pipelines import document
from kernelgate_service.pipelines.conventions import Conventions
from kernelgate_service.pipelines.errors import PipelineError
from kernelgate_service.pipelines.loading import load_pipeline
from kernelgate_service.pipelines.pipeline import Pipeline
from kernelgate_service.runs.fleet.pools import known_pools


class Change:
    def __init__(self, mirror: Mirror, base: str, head: str, pools: frozenset[str]) -> None:
        self.base, self.head = base, head
        self._mirror, self._pools = mirror, pools
        self.pinned: Pinned | None = None
        self.conflict: MergeConflict | None = None
        try:
            self.pinned = merging.merged(mirror, head, base)
        except MergeConflict as conflict:
            self.conflict = conflict
        self._related = not self.conflict or bool(self.conflict.paths)
        self.files = mirror.changed_files(base, head) if self._related else []
        self._on_base = self._load(base)
        self._on_head = self._on_base
        base_files = self._on_base.files if isinstance(self._on_base, Pipeline) else None
        if self.pinned and (base_files is None or set(base_files).intersection(self.files)):
            self._on_head = self._load(self.pinned.commit)

    @property
    def conventions(self) -> Conventions:
        """Always the base's: approving a change must not also waive the rules on approval."""
        return self._on_base.conventions if isinstance(self._on_base, Pipeline) else Conventions()

    @property
    def gating_files(self) -> list[str]:
        """The changed files that apply only once a maintainer has approved the head."""
        pipelines = [p for p in (self._on_base, self._on_head) if isinstance(p, Pipeline)]
        return [path for path in self.files if any(p.is_gating(path) for p in pipelines)]

    def pipeline(self, *, approved: bool) -> Pipeline | str:
        """The pipeline that judges this change, or why none can."""
        if self.conflict:
            return f"{self.conflict}. Merge the base branch or rebase onto it, and push."
        if isinstance(self._on_head, PipelineError):
            return str(self._on_head)
        if self._broken_expectations:
            return self._broken_expectations
        if approved:
            return self._on_head
        if isinstance(self._on_base, PipelineError):
            return (
                f"On the base branch: {self._on_base}\nThis pull request's own pipeline applies "
                "once a maintainer other than its author approves this commit."
            )
        return self._on_base.tightened_by(self._on_head)

    @cached_property
    def _broken_expectations(self) -> str | None:
        """Their syntax is checked even if their job is skipped. The job checks their meaning."""
        if not (self.pinned and isinstance(self._on_head, Pipeline)):
            return None
        for path in filter(self._on_head.holds_expectations, self.files):
            try:
                if raw := self._mirror.read_file(self.pinned.commit, path, document.MAX_BYTES):
                    document.parse(path, raw)
            except PipelineError as error:
                return str(error)
            except GitError:
                continue  # Too large to parse here.
        return None

    @cached_property
    def message(self) -> str:
        return self._mirror.git("log", "-1", "--format=%B", self.head, "--")

    @cached_property
    def added_lines(self) -> dict[str, dict[int, str]]:
        return diffs.added_lines(self._mirror, self.base, self.head) if self._related else {}

    def _load(self, commit: str) -> Pipeline | PipelineError:
        try:
            return load_pipeline(self._mirror, commit, self._pools)
        except PipelineError as error:
            return error


_cached_change = lru_cache(32)(Change)


def examine(service: Service, repository: str, base: str, head: str) -> Change:
    """Cached, since a label or a comment should not cost a diff. Raises NeedsMerge."""
    with service.database.read() as session:
        pools = frozenset(known_pools(session, service.settings))
    return _cached_change(service.mirror(repository), base, head, pools)
