"""What is known of each pull request."""

from datetime import datetime
from operator import attrgetter
from typing import Any

from pydantic import BaseModel
from sqlalchemy.orm import Mapped, mapped_column

from kernelgate_service.core.database.base import Base, TypedJson
from kernelgate_service.runs.planned import Dependency


class RunInputs(BaseModel, frozen=True):
    """What a pull request's run was started for."""

    head: str | None = None  # None before the first run. Older rows ask for a new one this way.
    base: str | None = None
    base_sha: str = ""
    approved: bool = False  # Its own pipeline and expectations apply.
    markers: list[str] = []
    depends_on: list[Dependency] | None = None
    # A change in these alone starts no new run.
    held: bool = False
    aliases: dict[str, list[str]] = {}
    dependencies: str | None = None  # A digest of how those in `depends_on` stood.

    rerun_wanted: bool = False  # On a fresh merge, even if nothing has changed.

    def are_for(self, head: str | None, base: str | None) -> bool:
        return not self.rerun_wanted and (self.head, self.base) == (head, base)

    def serve(self, wanted: "RunInputs") -> bool:
        """Whether their run will do for `wanted` too."""
        deciding = attrgetter("base_sha", "approved", "markers", "depends_on")
        return self.are_for(wanted.head, wanted.base) and deciding(self) == deciding(wanted)


class PullRequest(Base):
    """Only the gate writes these rows."""

    __tablename__ = "pull_requests"

    repository: Mapped[str] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    state: Mapped[str] = mapped_column(index=True)  # open, closed or merged
    title: Mapped[str]
    body: Mapped[str]
    author: Mapped[str]
    draft: Mapped[bool]
    base: Mapped[str]
    head_branch: Mapped[str]
    merge_commit: Mapped[str | None] = mapped_column(index=True)
    created_at: Mapped[datetime | None]  # These two are by GitHub's clock.
    updated_at: Mapped[datetime | None]
    reconciled_for: Mapped[datetime | None]  # The `updated_at` when its comments were last read.

    claimed_head: Mapped[str]  # What the latest payload says. Git has the last word.
    head: Mapped[str | None] = mapped_column(index=True)
    heads: Mapped[list[dict[str, Any]]]  # Oldest first: {"sha", "since": a Unix time}.
    ok_to_test: Mapped[str | None]  # The commit that a maintainer let run.
    # By label, or by "/skip-ci NAME": {"by": a login or null, "head": the commit at the time}.
    skip_requests: Mapped[dict[str, Any]]
    reviews: Mapped[dict[str, Any]]  # By id: {"by", "state", "commit"}.
    permissions: Mapped[dict[str, Any]] = mapped_column("standings")  # As GitHub last gave them.

    run_id: Mapped[int | None]
    inputs: Mapped[RunInputs] = mapped_column(TypedJson(RunInputs))
    notes: Mapped[list[str]]  # Markdown, for the summary.

    def want_rerun(self) -> None:
        self.inputs = self.inputs.model_copy(update={"rerun_wanted": True})
