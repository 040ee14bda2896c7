"""A branch's commits by its jobs."""

from collections import defaultdict

from fastapi import APIRouter, Response

from kernelgate_dashboards import spreadsheet
from kernelgate_dashboards.screen import ScreenDep
from kernelgate_service.web.access.lookup import readable_repository
from kernelgate_service.web.api import branches
from kernelgate_service.web.api.paging import MAX_LIMIT, Cursor, Limit, Text

router = APIRouter()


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
    vendor_of = screen.service.settings.access.vendor_of
    pools = {job.name: job.pool for run in view.runs.items for job in run.jobs}
    columns = defaultdict(list)
    for name, pool in pools.items():
        columns[vendor_of(pool)].append(name)
    return screen.render(
        "branch.html",
        view=view,
        columns=dict(sorted(columns.items())),
        rows=[(run, {job.name: job for job in run.jobs}) for run in view.runs.items],
        breaks={(broken.first_red.id, broken.job.name) for broken in view.broken},
    )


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
