"""Reading stored statuses back, by name or by status."""

import zlib
from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_service.results.cases import STATUSES, Detail
from kernelgate_service.results.catalogs import PAGE, inflate_json, names_of
from kernelgate_service.results.tables import DetailPage, JobResults, ResultSet

CODES = {status: code for code, status in enumerate(STATUSES)}
ABSENT = 255


class Sheet:
    """A catalog with a status for each name."""

    def __init__(self, session: Session, row: ResultSet | JobResults) -> None:
        self.names = names_of(session, row.catalog)
        self.codes = np.frombuffer(zlib.decompress(row.statuses), np.uint8)

    def statuses(self, names: Iterable[str]) -> dict[str, str]:
        """Leaves out the names that it does not have."""
        places = self.names.places(names)
        return {name: STATUSES[self.codes[place]] for name, place in places.items()}

    def mask(self, statuses: Collection[str]) -> NDArray[np.bool_]:
        return np.array([status in statuses for status in STATUSES])[self.codes]

    def having(self, statuses: Collection[str]) -> list[str]:
        return self.names.at(np.flatnonzero(self.mask(statuses)).tolist())


def count_statuses(codes: NDArray[np.uint8]) -> dict[str, int]:
    return {STATUSES[code]: n for code, n in enumerate(np.bincount(codes).tolist()) if n}


def details(
    session: Session, results: ResultSet, names: Collection[str] | None = None
) -> dict[str, Detail]:
    """Of `names`, or of every case that has any."""
    query = select(DetailPage.details).where(DetailPage.attempt_id == results.attempt_id)
    if names is not None:
        names = places = names_of(session, results.catalog).places(names)
        if not places:
            return {}
        query = query.where(DetailPage.number.in_({place // PAGE for place in places.values()}))
    return {
        name: Detail(**fields)
        for page in session.scalars(query)
        for name, fields in inflate_json(page).items()
        if names is None or name in names
    }


def sets_of(session: Session, job_id: int) -> list[ResultSet]:
    """Oldest first."""
    query = select(ResultSet).where(ResultSet.job_id == job_id).order_by(ResultSet.attempt_id)
    return list(session.scalars(query))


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
