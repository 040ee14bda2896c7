"""A search for the commit that made a branch's job fail."""

from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from kernelgate_service.core.database.base import Base, flag, owned_by

TOPIC = "bisection"
SEARCHING = "searching"


class Bisection(Base):
    __tablename__ = "bisections"

    job_id: Mapped[int] = owned_by("jobs.id")
    good: Mapped[str]
    good_inputs: Mapped[list[dict[str, Any]] | None]  # Its pins, where they have moved since.
    test: Mapped[str | None]  # None: the job failed with no test results.
    signature: Mapped[str]  # The test's loose one.
    in_full_suite: Mapped[bool] = mapped_column("in_company")
    streak: Mapped[int]  # Failures in a row that rule out a flake.
    intermittent: Mapped[bool] = flag()  # It looks for where the test's failure rate rose.
    version_changes: Mapped[list[str]]  # Between the good run's machine and the bad one's.

    probes: Mapped[dict[str, Any]]  # By point, a string of `search.Probe` letters.
    baseline_runs: Mapped[dict[str, Any]] = mapped_column("control_runs", default=dict)  # By point.
    baseline_run_id: Mapped[int | None] = mapped_column("control_run_id")  # The one awaited.
    steps: Mapped[int] = mapped_column(default=0)

    # searching, found, outside (no commit is to blame) or inconclusive
    state: Mapped[str] = mapped_column(default=SEARCHING, index=True)
    culprit: Mapped[str | None]
    upstream: Mapped[str | None]  # The repository or package of the culprit, if it is an input's.
    pr_number: Mapped[int | None]
    text: Mapped[str] = mapped_column(default="")
