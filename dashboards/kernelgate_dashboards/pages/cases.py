"""A job's tests, and one case in full."""

import re
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, Response

from kernelgate_dashboards import plots, spreadsheet
from kernelgate_dashboards.screen import ScreenDep
from kernelgate_service.results import reproducing
from kernelgate_service.results.cases import STATUSES
from kernelgate_service.web.access.lookup import Id
from kernelgate_service.web.api import cases
from kernelgate_service.web.api.paging import Number

router = APIRouter()

Wanted = Annotated[cases.TestFilter, Depends()]

# How the suite words a wrong answer. Any other message is shown whole.
_WRONG_ANSWER = re.compile(
    r"(?P<call>.+?): got (?P<got>[^;]+?), wanted (?P<wanted>[^;]+?)"
    r"(?: \((?P<error>[^()]+ ulps off[^()]*)\))?(?:; (?P<rest>.*))?"
)


@router.get("/jobs/{job_id}/tests")
def list_tests(screen: ScreenDep, job_id: Id, wanted: Wanted) -> Response:
    with screen.service.database.read() as session:
        tests = cases.list_tests(session, screen.viewer, job_id, wanted)
    return screen.render("tests.html", tests=tests, wanted=wanted, statuses=STATUSES)


@router.get("/jobs/{job_id}/tests.csv")
def export_tests(screen: ScreenDep, job_id: Id, wanted: Wanted) -> Response:
    whole = replace(wanted, cursor=None, limit=spreadsheet.MAX_ROWS + 1)
    with screen.service.database.read() as session:
        tests = cases.list_tests(session, screen.viewer, job_id, whole).items
    fields = ["name", "status", "verdict", "evidence"]
    return spreadsheet.export_fields(f"job-{job_id}-tests", fields, tests)


@router.get("/jobs/{job_id}/case")
def show_case(screen: ScreenDep, job_id: Id, name: str, attempt: Number = None) -> Response:
    service = screen.service
    with service.database.read() as session:
        view = cases.get_case(session, service.settings, screen.viewer, job_id, name, attempt)
    case = view.case
    smallest = (case.notes or {}).get("smallest")
    parts = _WRONG_ANSWER.fullmatch(smallest or case.message) if case.op else None
    return screen.render(
        "case.html",
        view=view,
        smallest=smallest,
        reproduce=reproducing.for_case(screen.site, job_id, case),
        answer=parts and parts.groupdict(),
        plot=case.samples and plots.error_plot(case.samples),
    )
