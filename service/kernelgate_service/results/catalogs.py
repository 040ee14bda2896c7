"""Sorted lists of test names, stored once each and read a page at a time."""

import hashlib
import json
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import delete, exists, insert, select
from sqlalchemy.orm import Session

from kernelgate_service.core.database.base import Base, insert_unless_there
from kernelgate_service.core.database.engine import Database
from kernelgate_service.results.cases import Group
from kernelgate_service.results.tables import Catalog, CatalogPage, JobResults, ResultSet

PAGE = 1024


def deflate(data: bytes) -> bytes:
    return zlib.compress(data, 3)


def deflate_json(value: object) -> bytes:
    return deflate(json.dumps(value, separators=(",", ":")).encode())


def inflate_json(data: bytes) -> Any:
    return json.loads(zlib.decompress(data))


def insert_new(session: Session, table: type[Base], **values: object) -> bool:
    """False if the row was there, even if another transaction has only just added it."""
    statement = insert_unless_there(session, table).values(values)
    key = next(iter(table.__table__.primary_key))
    return session.execute(statement.returning(key)).first() is not None


@dataclass(frozen=True)
class Listing:
    """A catalog that may not be stored yet."""

    digest: str
    names: Sequence[str]
    groups: bytes
    grouping: bytes


def listing(names: Sequence[str], groups: Iterable[Group | None]) -> Listing:
    """`names` are sorted, and `groups` has an entry for each."""
    places: dict[Group | None, int] = {}
    grouping = np.array([places.setdefault(g, len(places)) for g in groups], "<u4").tobytes()
    distinct = json.dumps(list(places)).encode()
    digest = hashlib.sha256(b"\0".join(["\n".join(names).encode(), distinct, grouping]))
    return Listing(digest.hexdigest()[:32], names, deflate(distinct), deflate(grouping))


def save(session: Session, new: Listing) -> None:
    if session.scalar(select(Catalog.digest).where(Catalog.digest == new.digest)):
        return
    pages = [new.names[start : start + PAGE] for start in range(0, len(new.names), PAGE)]
    added = insert_new(
        session,
        Catalog,
        digest=new.digest,
        first_names=[page[0] for page in pages],
        groups=new.groups,
        grouping=new.grouping,
    )
    if added and pages:
        rows = [
            {"catalog": new.digest, "number": number, "names": deflate("\n".join(page).encode())}
            for number, page in enumerate(pages)
        ]
        session.execute(insert(CatalogPage), rows)


class Names:
    """A stored catalog. It loads only the pages that it is asked about."""

    def __init__(self, session: Session, digest: str) -> None:
        self._session = session
        self._digest = digest
        self._pages: dict[int, list[str]] = {}

    @cached_property
    def _first_names(self) -> list[str]:
        query = select(Catalog.first_names).where(Catalog.digest == self._digest)
        return self._session.scalars(query).one()

    @cached_property
    def grouping(self) -> tuple[list[Group | None], NDArray[np.uint32]]:
        """The distinct groups, and each name's place among them."""
        query = select(Catalog.groups, Catalog.grouping).where(Catalog.digest == self._digest)
        groups, places = self._session.execute(query).one()
        distinct = [group and Group(*group) for group in inflate_json(groups)]
        return distinct, np.frombuffer(zlib.decompress(places), "<u4")

    def group(self, place: int) -> Group | None:
        groups, places = self.grouping
        return groups[int(places[place])]

    def places(self, names: Iterable[str]) -> dict[str, int]:
        """Leaves out the names that it does not have."""
        numbers = {name: bisect_right(self._first_names, name) - 1 for name in names}
        self._load(number for number in numbers.values() if number >= 0)
        found = {}
        for name, number in numbers.items():
            page = self._pages.get(number, [])
            offset = bisect_left(page, name)
            if offset < len(page) and page[offset] == name:
                found[name] = number * PAGE + offset
        return found

    def at(self, places: Sequence[int]) -> list[str]:
        self._load(place // PAGE for place in places)
        return [self._pages[place // PAGE][place % PAGE] for place in places]

    def all(self) -> list[str]:
        numbers = range(len(self._first_names))
        self._load(numbers)
        return [name for number in numbers for name in self._pages[number]]

    def _load(self, numbers: Iterable[int]) -> None:
        if missing := set(numbers) - self._pages.keys():
            query = select(CatalogPage.number, CatalogPage.names).where(
                CatalogPage.catalog == self._digest, CatalogPage.number.in_(missing)
            )
            for number, names in self._session.execute(query):
                self._pages[number] = zlib.decompress(names).decode().split("\n")


def names_of(session: Session, digest: str) -> Names:
    """One reader for each catalog in a session."""
    readers: dict[str, Names] = session.info.setdefault("catalogs", {})
    if digest not in readers:
        readers[digest] = Names(session, digest)
    return readers[digest]


def prune_catalogs(database: Database) -> None:
    """Those that pruned runs leave behind."""
    unused = [~exists().where(user.catalog == Catalog.digest) for user in (ResultSet, JobResults)]
    with database.write() as session:
        session.execute(delete(Catalog).where(*unused))
