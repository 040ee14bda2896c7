"""Finds every op and kind, ours and third parties'."""

import importlib
import pkgutil
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import entry_points
from types import ModuleType
from typing import Any

from kernelgate_conformance import kinds, ops
from kernelgate_conformance.cases import Case, Kind
from kernelgate_conformance.device.messages import leaves
from kernelgate_conformance.errors import SuiteError, unknown
from kernelgate_conformance.kinds import _derived
from kernelgate_conformance.spec import Op


def _modules(package: ModuleType) -> Iterator[ModuleType]:
    for module in pkgutil.iter_modules(package.__path__):
        if not module.name.startswith("_"):
            yield importlib.import_module(f"{package.__name__}.{module.name}")


def _plugin_ops() -> Iterator[Op]:
    for entry in entry_points(group="kernelgate.ops"):
        try:
            found = entry.load()
            listed = [found] if isinstance(found, Op) else getattr(found, "OPS", found)
            family = getattr(found, "FAMILY", entry.name)
            yield from [_completed(op, found, family) for op in listed]
        except Exception as error:
            raise SuiteError(f"could not load the ops of {entry.value}: {error!r}") from error


@cache
def _own_ops() -> list[Op]:
    return [_completed(op, m, m.FAMILY) for m in _modules(ops) for op in getattr(m, "OPS", ())]


def _completed(op: Op, module: object, family: str) -> Op:
    signatures = leaves(getattr(module, "SIGNATURES", {}).get(op.name, list(op.signatures)))
    return op.but(family=op.family or family, signatures=signatures)


def is_built_in(op: Op) -> bool:
    return op in _own_ops()


@cache
def all_ops() -> dict[str, Op]:
    """A third party's op replaces ours of that name, which may have been added after theirs."""
    return _by_name(_own_ops()) | _by_name(_plugin_ops())


def _by_name(listed: Iterable[Op]) -> dict[str, Op]:
    found: dict[str, Op] = {}
    for op in listed:
        if found.setdefault(op.name, op) is not op:
            raise SuiteError(f"the op {op.name!r} is declared twice")
    return found


@cache
def all_kinds() -> dict[str, Kind]:
    found: list[Kind] = [m.KIND for m in _modules(kinds) if hasattr(m, "KIND")]
    return {kind.name: kind for kind in sorted(found, key=lambda kind: kind.name != "forward")}


def kinds_of(op: Op) -> list[str]:
    return [name for name, kind in all_kinds().items() if kind.grids(op)]


def describe(op: Op) -> dict[str, Any]:
    classes: dict[str, dict[str, Any]] = {"refuse": dict(op.refusals)} if op.refusals else {}
    for grid in [*op.grids, *_derived.grids(op)]:
        for axis, levels in grid.axes.items():
            classes.setdefault(axis, {}).update(levels)
    return {
        "name": op.name,
        "family": op.family,
        "kinds": kinds_of(op),
        "dtypes": list(op.dtypes),
        "classes": {axis: list(levels) for axis, levels in classes.items()},
    }


def find_op(name: str) -> Op:
    if name not in all_ops():
        raise SuiteError(unknown("op", name, all_ops()))
    return all_ops()[name]


def find_kind(name: str) -> Kind:
    if name == "forward":  # the usual run need not import the others
        return importlib.import_module(f"{kinds.__name__}.forward").KIND  # type: ignore[no-any-return]
    if name not in all_kinds():
        raise SuiteError(unknown("kind", name, all_kinds()))
    return all_kinds()[name]


def find_case(case_id: str) -> Case:
    """Any combination of an op's classes is a case, whether or not a run would pick it."""
    name, at, seed = case_id.strip().partition("@")
    parts = name.split("/")
    if len(parts) != 4 or (at and not (seed.isascii() and seed.isdigit() and len(seed) < 20)):
        raise SuiteError(f"{case_id[:200]!r} is not a case id: OP/KIND/DTYPE/CLASSES[@SEED]")
    if parts[3].startswith("args="):
        raise SuiteError(f"{case_id[:200]!r} is a case of a file of calls, so it needs --calls")
    op, kind, dtype = find_op(parts[0]), find_kind(parts[1]), parts[2]
    if dtype not in kind.dtypes(op):
        raise SuiteError(unknown(f"dtype for {op.name}", dtype, kind.dtypes(op)))
    pairs = (each.partition("=") for each in parts[3].split(",") if each != "only")
    classes = {axis: label for axis, _, label in pairs}
    for grid in kind.grids(op):
        if grid.allows(dtype, classes):
            return Case(op, kind, dtype, grid, {x: classes[x] for x in grid.axes}, int(seed or 0))
    raise SuiteError(f"{op.name} has no {kind.name} case with the classes {parts[3][:200]!r}")
