"""The way from a job's last good code to its bad code, one change at a time.

Each input that moved goes through its commits or versions first, and then the repository's own.
"""

from dataclasses import dataclass, replace

from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.core.git.mirror import GitError
from kernelgate_service.runs.planned import Input
from kernelgate_service.runs.tables import Job
from kernelgate_service.upstreams import builds, commits, packages
from kernelgate_service.verdicts.bisection.tables import Bisection
from kernelgate_service.verdicts.upstream import moves


@dataclass(frozen=True)
class Point:
    commit: str
    pins: dict[str, Input]
    label: str  # Its key among the probes: the commit, once every input is the bad run's.
    moved: Input | None = None  # The input that changed to get here, if the commit did not.
    leapt_from: Input | None = None  # Set where no list of changes leads from the one to the other.

    @property
    def short(self) -> str:
        return f"{self.moved.short} of {self.moved.origin}" if self.moved else self.commit[:7]


def route(service: Service, session: Session, job: Job, search: Bisection) -> list[Point]:
    """Raises GitError or Unpinned."""
    run, mirror = job.run, service.mirror(job.run.repository)
    if not mirror.is_ancestor(search.good, run.sha):
        raise GitError(f"the last good commit, {search.good[:7]}, is no longer on the branch")
    bad = {pin.name: pin for pin in job.plan.inputs}
    moved = moves([Input(**each) for each in search.good_inputs or ()], job.plan.inputs)
    pins = bad | {old.name: _still_there(session, old) for old, _ in moved}
    points = [Point(search.good, pins, "good")]
    for old, new in moved:
        steps = _between(service, old, new)
        for pin in [*map(new.at, steps or ()), new]:
            pins = pins | {pin.name: pin}
            leap = old if steps is None else None
            points.append(Point(search.good, pins, f"{pin.name}@{pin.pinned}", pin, leap))
    points[-1] = replace(points[-1], label=search.good)
    own = mirror.git("rev-list", "--first-parent", "--reverse", f"{search.good}..{run.sha}", "--")
    return [*points, *(Point(commit, bad, commit) for commit in own.split())]


def _between(service: Service, old: Input, new: Input) -> list[str] | None:
    if new.package:
        return packages.between(service.settings, old, new)
    return commits.between(service, old, new)


def _still_there(session: Session, pin: Input) -> Input:
    """A build whose artifacts have expired is made again."""
    return pin.at(pin.pinned) if pin.job and not builds.files_of(session, pin) else pin
