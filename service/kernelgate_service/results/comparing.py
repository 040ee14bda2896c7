"""What differs between two sets of results."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy.orm import Session

from kernelgate_service.results.cases import STATUSES
from kernelgate_service.results.sheets import Sheet
from kernelgate_service.results.tables import JobResults
from kernelgate_service.runs.tables import Job

ABSENT = 255


@dataclass(frozen=True)
class Difference:
    name: str
    before: str  # A status, or `absent`.
    after: str


def aligned(sheet: Sheet, other: Sheet) -> NDArray[np.uint8]:
    """For each of `sheet`'s names, its status code in `other`, or ABSENT."""
    if sheet.names is other.names:
        return other.codes
    if len(other.codes) < len(sheet.codes) // 10:
        codes = np.full(len(sheet.codes), ABSENT, np.uint8)
        names = other.names.all()
        places = sheet.names.places(names)
        shared = [n for n, name in enumerate(names) if name in places]
        codes[[places[names[n]] for n in shared]] = other.codes[shared]
        return codes
    theirs = dict(zip(other.names.all(), other.codes.tolist(), strict=True))
    return np.array([theirs.get(name, ABSENT) for name in sheet.names.all()], np.uint8)


def differences(
    session: Session, before: Job, after: Job, limit: int = 200, offset: int = 0
) -> tuple[int, list[Difference]]:
    """How many tests differ, and a page of them: first those that `after` has."""
    rows = [session.get(JobResults, job.id) for job in (before, after)]
    if rows[0] is None or rows[1] is None:
        return 0, []
    old, new = Sheet(session, rows[0]), Sheet(session, rows[1])
    was = aligned(new, old)
    changed = np.flatnonzero(was != new.codes)
    gone = np.flatnonzero(aligned(old, new) == ABSENT)
    places = changed[offset : offset + limit].tolist()
    page = [
        Difference(name, _status(was[place]), _status(new.codes[place]))
        for name, place in zip(new.names.at(places), places, strict=True)
    ]
    start = max(0, offset - len(changed))
    places = gone[start : start + limit - len(page)].tolist()
    page += [
        Difference(name, _status(old.codes[place]), "absent")
        for name, place in zip(old.names.at(places), places, strict=True)
    ]
    return len(changed) + len(gone), page


def _status(code: int) -> str:
    return "absent" if code == ABSENT else STATUSES[code]
