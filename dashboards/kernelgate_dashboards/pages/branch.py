"""A branch's commits by its jobs."""

from collections import defaultdict

from fastapi import APIRouter, Response

from kernelgate_dashboards import spreadsheet
from kernelgate_dashboards.screen import ScreenDep
from kernelgate_service.verdicts.bisection.queries import Culprit
from kernelgate_service.web.access.lookup import readable_repository
from kernelgate_service.web.api import branches
from kernelgate_service.web.api.breakages import describe_culprits
from kernelgate_service.web.api.paging import MAX_LIMIT, Cursor, Limit, Text

router = APIRouter()

_Between = dict[int, dict[str, tuple[Culprit, set[str]]]]  # By run and commit, with its jobs.


@router.get("/branches")
def branch(
    screen: ScreenDep,
    repository: Text = None,
    branch: Text = None,
    cursor: Cursor = None,
    limit: Limit = 30,
) -> Response:
    with screen.service.database.read() as session:
        view = branches.get_branch(session, screen.viewer, repository, branch, cursor, limit)
    describe_culprits(screen.service, screen.viewer, view.repository, view.broken)
    vendor_of = screen.service.settings.access.vendor_of
    pools = {job.name: job.pool for run in view.runs.items for job in run.jobs}
    columns = defaultdict(list)
    for name, pool in pools.items():
        columns[vendor_of(pool)].append(name)
    breaks, between = _rings(view)
    return screen.render(
        "branch.html",
        view=view,
        columns=dict(sorted(columns.items())),
        rows=[(run, {job.name: job for job in run.jobs}) for run in view.runs.items],
        breaks=breaks,
        between=between,
    )


def _rings(view: branches.BranchView) -> tuple[set[tuple[int, str]], _Between]:
    """A culprit that had no run of its own gets a row, under the run that met its failure."""
    runs = {run.sha: run.id for run in view.runs.items}
    ringed: set[tuple[int, str]] = set()
    between: _Between = defaultdict(dict)
    for broken in view.broken:
        culprit, job = broken.culprit, broken.job.name
        if culprit and (culprit.upstream or culprit.state == "outside"):
            continue  # No commit of this branch is to blame.
        if not (culprit and culprit.commit) or culprit.commit == broken.first_red.sha:
            ringed.add((broken.first_red.id, job))
        elif culprit.commit in runs:
            ringed.add((runs[culprit.commit], job))
        else:
            between[broken.first_red.id].setdefault(culprit.commit, (culprit, set()))[1].add(job)
    return ringed, between


@router.get("/branches.csv")
def export_branch(screen: ScreenDep, repository: str, branch: str) -> Response:
    repository = readable_repository(screen.viewer, repository)
    with screen.service.database.read() as session:
        found = spreadsheet.every_item(
            lambda cursor: branches.branch_runs(session, repository, branch, MAX_LIMIT, cursor)
        )
        return spreadsheet.export(
            "branch",
            ["run", "sha", "title", "author", "created_at", "job", "pool", "state", "verdict"],
            (
                [r.id, r.sha, r.title, r.author, r.created_at, j.name, j.pool, j.state, j.verdict]
                for r in found
                for j in r.jobs
            ),
        )
