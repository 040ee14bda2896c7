"""What one attempt reported, whatever later ones did. Verdicts are of a job, so these have none."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np
from sqlalchemy.orm import Session

from kernelgate_service.results.cases import FAILING, STATUSES, Detail, Group
from kernelgate_service.results.queries import CaseDetail
from kernelgate_service.results.sheets import Sheet, details
from kernelgate_service.results.tables import ResultSet

_REPORTED = {each.name for each in fields(Detail)} & {each.name for each in fields(CaseDetail)}


def failures(session: Session, results: ResultSet, limit: int) -> list[CaseDetail]:
    sheet = Sheet(session, results)
    places = np.flatnonzero(sheet.mask(FAILING))[:limit].tolist()
    return described(session, results, sheet.names.at(places))


def described(session: Session, results: ResultSet, names: Sequence[str]) -> list[CaseDetail]:
    """Leaves out the names that it does not have."""
    sheet, known = Sheet(session, results), details(session, results, names)
    return [
        CaseDetail(
            name=name,
            status=(status := STATUSES[sheet.codes[place]]),
            verdict=None,
            blocks=status in FAILING,
            evidence="",
            evidence_run_id=None,
            **{key: getattr(known.get(name, Detail()), key) for key in _REPORTED},
            **(sheet.names.group(place) or Group("", "", "", ""))._asdict(),
        )
        for name, place in sheet.names.places(names).items()
    ]
