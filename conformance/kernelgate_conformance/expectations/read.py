"""Reads expectations, and names the line of any mistake."""

import datetime
import math
import re
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path
from typing import Any, NoReturn

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from kernelgate_conformance import catalog
from kernelgate_conformance.dtypes import EVERY
from kernelgate_conformance.errors import SuiteError, unknown
from kernelgate_conformance.expectations.entries import CALL_AXES, Entry, WrongCap
from kernelgate_conformance.inputs.grid import Grid, label_of
from kernelgate_conformance.report import FAILURES
from kernelgate_conformance.selection import read_text

SHIPPED = Path(__file__).parent.parent / "known_defects"

_KEYS = (
    *("op", "dtype", "kind", "variant", "classes", "failure"),
    *("skip", "sometimes", "max_ulps", "max_wrong", "seed", "cases", "reason", "link", "expires"),
)
_MAX_CHARACTERS = 2_000_000
_WRONG_CAP = re.compile(
    r"(?:(\d{1,15})(?: *\+ *(?=\d)|$))?(?:(\d{1,3}(?:\.\d{1,9})?) *%)?", re.ASCII
)


def shipped_files(framework: str) -> list[Path]:
    return sorted([*SHIPPED.glob(f"{framework}.yml"), *SHIPPED.glob(f"{framework}/*.yml")])


def expectation_files(name: str, framework: str) -> list[Path]:
    """A file, a folder of files, or "shipped" for the framework's known defects."""
    path = Path(name)
    if name == "shipped" and not path.exists():
        return shipped_files(framework)
    return sorted([*path.glob("*.yml"), *path.glob("*.yaml")]) if path.is_dir() else [path]


def new_yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 100
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


def read_document(path: Path) -> Any:
    text = read_text(path)
    if len(text) > _MAX_CHARACTERS:
        raise SuiteError(f"{path}: an expectations file holds at most {_MAX_CHARACTERS} characters")
    try:
        return new_yaml().load(text)
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise SuiteError(f"{path}:{line}: not valid YAML: {error.problem}") from None
    except (YAMLError, ValueError, RecursionError) as error:
        raise SuiteError(f"{path}: not valid YAML: {error}") from None


def read_entries(paths: Iterable[Path]) -> list[Entry]:
    return [entry for path in paths for entry in _read(path)]


def _read(path: Path) -> list[Entry]:
    document = read_document(path)
    if document is None:
        return []
    if not isinstance(document, dict):
        raise SuiteError(f'{path}:1: the file must start with "expectations:", above its list')
    for key in document:
        if key != "expectations":
            _Fields(path, document).refuse(key, unknown("key", key, ["expectations"]))
    items = document.get("expectations") or []
    if not isinstance(items, list):
        _Fields(path, document).refuse("expectations", '"expectations" must be a list')
    for index, item in enumerate(items):
        if not isinstance(item, dict):
            line = items.lc.item(index)[0] + 1  # type: ignore[attr-defined]
            raise SuiteError(f"{path}:{line}: an entry is a mapping, with op and reason")
    return [_Fields(path, item).entry() for item in items]


class _Fields:
    def __init__(self, path: Path, item: Any) -> None:
        self.path, self.item = path, item

    def refuse(self, key: object, problem: str) -> NoReturn:
        places = self.item.lc.data or {}
        line = places[key][0] if key in places else self.item.lc.line
        raise SuiteError(f"{self.path}:{line + 1}: {problem}")

    def entry(self) -> Entry:
        for key in self.item:
            if key not in _KEYS:
                self.refuse(key, unknown("key", key, _KEYS))
        reason = self.typed("reason", str, "text")
        if not (reason and reason.strip()):
            self.refuse("reason", 'every entry needs a "reason"')
        ceiling = self.typed("max_ulps", int | float, "a number, without quotes")
        if ceiling is not None and not 0 <= ceiling < math.inf:
            self.refuse("max_ulps", '"max_ulps" must be finite and not negative')
        kinds = self.names("kind", None)
        if set(kinds) - {"forward"}:
            self.names("kind", catalog.all_kinds())
        classes = self.typed("classes", dict, "a mapping from axis to class") or {}
        link = self.typed("link", str, "text")
        entry = Entry(
            self.path,
            self.item.lc.line + 1,
            " ".join(reason.split()),
            op=self.names("op", None if classes.keys() & CALL_AXES else catalog.all_ops()),
            dtype=self.names("dtype", EVERY),
            kind=kinds,
            variant=self.names("variant", None),
            classes={str(axis): _Fields(self.path, classes).names(axis, None) for axis in classes},
            failure=self.names("failure", FAILURES),
            skip=bool(self.typed("skip", bool, "true or false, without quotes")),
            sometimes=bool(self.typed("sometimes", bool, "true or false, without quotes")),
            max_ulps=None if ceiling is None else float(ceiling),
            link=link and str(link),
            expires=self.date("expires"),
            max_wrong=self.wrong_cap(),
            seed=self.seeds(),
            cases=self.fingerprints(),
        )
        if not entry.is_about_calls:  # those may be of any function, in a file not at hand
            entry = _with_patterns_spelt_out(entry)
            self.check_it_can_match(entry)
        return entry

    def typed(self, key: str, wanted: Any, described: str) -> Any:
        value = self.item.get(key)
        mistaken = isinstance(value, bool) and wanted is not bool
        if value is not None and (mistaken or not isinstance(value, wanted)):
            self.refuse(key, f'"{key}" must be {described}')
        return value

    def wrong_cap(self) -> WrongCap | None:
        if self.item.get("max_wrong") is None:
            return None
        found = _WRONG_CAP.fullmatch(str(self.item["max_wrong"]).strip())
        if not found or not any(found.groups()) or float(found[2] or 0) > 100:
            self.refuse("max_wrong", '"max_wrong" must be like 12, 5% or 12 + 5%')
        return WrongCap(int(found[1] or 0), float(found[2] or 0))

    def seeds(self) -> tuple[int, ...]:
        names = self.names("seed", None)
        if not all(re.fullmatch("[0-9]{1,19}", name) for name in names):
            self.refuse("seed", '"seed" must be a whole number or a list of them')
        return tuple(map(int, names))

    def fingerprints(self) -> frozenset[str] | None:
        text = self.typed("cases", str, "text, with spaces between the fingerprints")
        if text is None:
            return None
        if "seed" not in self.item:
            self.refuse("cases", '"cases" needs the "seed" that it is for')
        for word in text.split():
            if not re.fullmatch("[a-z2-7]{6}", word):
                self.refuse("cases", f"{word[:40]!r} is not a case's fingerprint")
        return frozenset(text.split())

    def date(self, key: str) -> datetime.date | None:
        value = self.typed(key, str | datetime.date, "a date such as 2030-01-31")
        try:
            return None if value is None else datetime.date.fromisoformat(str(value)[:10])
        except ValueError:
            self.refuse(key, f'"{key}" must be a date such as 2030-01-31')

    def names(self, key: str, known: Iterable[str] | None) -> tuple[str, ...]:
        if key not in self.item:
            return ()
        value = self.item[key]
        listed = value if isinstance(value, list) else [value]
        if not listed or any(each is None or isinstance(each, dict | list) for each in listed):
            self.refuse(key, f'"{key}" must be a name or a list of names')
        names = tuple(label_of(each) for each in listed)
        for name in names if known is not None else ():
            if name not in (known or ()):
                self.refuse(key, unknown(key, name, known or ()))
        return names

    def check_it_can_match(self, entry: Entry) -> None:
        for op in entry.op or [None]:
            grids = _grids(entry, [op] if op else catalog.all_ops())
            for axis, labels in entry.classes.items():
                axes = dict.fromkeys(name for grid, _ in grids for name in grid.axes)
                if grids and axis not in axes:
                    self.refuse("classes", unknown(f"axis of {op or 'any op'}", axis, axes))
                if not any(grid.axes.get(axis, {}).keys() & labels for grid, _ in grids):
                    break
            if not any(_can_match(entry, *each) for each in grids):
                self.check_labels(entry, grids)
                self.refuse(None, f"this entry matches no case{f' of {op}' if op else ''}")
        self.check_labels(entry, _grids(entry, entry.op or catalog.all_ops()))

    def check_labels(self, entry: Entry, grids: list[tuple[Grid, list[str]]]) -> None:
        for axis, labels in entry.classes.items():
            known = dict.fromkeys(x for grid, _ in grids for x in grid.axes.get(axis, ()))
            for label in labels if known else ():
                if label not in known:
                    self.refuse("classes", unknown(f"class of {axis}", label, known))


def _with_patterns_spelt_out(entry: Entry) -> Entry:
    """A pattern that matches nothing stays as it is, to be refused as an unknown class."""
    if not any("*" in label for labels in entry.classes.values() for label in labels):
        return entry
    grids = [grid for grid, _ in _grids(entry, entry.op or catalog.all_ops())]

    def matching(axis: str, pattern: str) -> list[str]:
        known = dict.fromkeys(label for grid in grids for label in grid.axes.get(axis, ()))
        return [label for label in known if fnmatchcase(label, pattern)] or [pattern]

    classes = {
        axis: tuple(label for pattern in patterns for label in matching(axis, pattern))
        for axis, patterns in entry.classes.items()
    }
    return replace(entry, classes=classes)


def _grids(entry: Entry, ops: Iterable[str]) -> list[tuple[Grid, list[str]]]:
    kinds = [catalog.find_kind(name) for name in entry.kind or catalog.all_kinds()]
    return [
        (grid, [x for x in kind.dtypes(op) if not entry.dtype or x in entry.dtype])
        for op in map(catalog.find_op, ops)
        for kind in kinds
        for grid in kind.grids(op)
    ]


def _can_match(entry: Entry, grid: Grid, dtypes: list[str]) -> bool:
    if not entry.classes.keys() <= grid.axes.keys():
        return False
    choices = [
        [label for label in levels if label in entry.classes.get(axis, levels)]
        for axis, levels in grid.axes.items()
    ]
    return any(
        grid.allows(dtype, dict(zip(grid.axes, labels, strict=True)))
        for labels in product(*choices)
        for dtype in dtypes
    )
