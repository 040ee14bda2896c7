"""Rewrites an expectations file to fit a run, keeping its comments."""

import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml.comments import CommentedMap, CommentedSeq

from kernelgate_conformance.errors import SuiteError
from kernelgate_conformance.expectations.entries import Entry
from kernelgate_conformance.expectations.read import new_yaml, read_document
from kernelgate_conformance.judge import Failure
from kernelgate_conformance.running.results import Result
from kernelgate_conformance.running.runner import Run
from kernelgate_conformance.selection import read_text

# Other seeds draw other values, so a ceiling leaves this much room above what was measured.
_HEADROOM = 2


def update_file(path: Path, entries: Sequence[Entry], run: Run) -> str:
    """Adds new failures, drops what now passes and lowers ceilings; it never raises one.

    The run's results are changed to what they are under the new file.
    """
    document = read_document(path) if path.exists() else None
    text = read_text(path) if path.exists() else ""
    if document is None or not document.get("expectations"):
        document = new_yaml().load(_with_empty_list(text, document))
        document["expectations"] = CommentedSeq()
    items = document["expectations"]
    by_line = {item.lc.line + 1: item for item in items}
    lowered = sum(_lower(by_line[entry.line], n, entry, run) for n, entry in enumerate(entries))
    for number, ops in run.stale.items():
        _drop(
            document, by_line[entries[number].line], [x for x in entries[number].op if x not in ops]
        )
    added = _new_entries(run.results, entries, run.report.cases[0].variant if run.results else None)
    items.extend(added)
    for result in run.results:
        if result.status == "xpassed":
            result.status, result.remark = "passed", None
    if added or lowered or run.stale or not path.exists():
        _write(path, document)
    return f"{path}: {len(added)} added, {len(run.stale)} dropped or narrowed, {lowered} lowered"


def _with_empty_list(text: str, document: Any) -> str:
    has_key = document is not None and "expectations" in document
    return text if has_key else f"{text.replace('{}', '').rstrip()}\nexpectations:\n".lstrip()


def _ceiling(errors: Sequence[float]) -> float:
    """Rounded up to two digits."""
    value = max(1.0, _HEADROOM * max(errors))
    step = 10.0 ** (math.floor(math.log10(value)) - 1)
    rounded = float(f"{math.ceil(value / step) * step:.2g}")
    return int(rounded) if 10 <= rounded < 1e9 else rounded


def _lower(item: Any, number: int, entry: Entry, run: Run) -> bool:
    seen = {result.op for result in run.results}
    whole = all((number, op) not in run.partial for op in entry.op or [""])
    if entry.max_ulps is None or entry.sometimes or not whole or not seen >= set(entry.op):
        return False
    errors = [
        failure.error_ulps
        for result in run.results
        if number in result.entries
        for failure in result.outcome.failures
        if entry.names(failure) and failure.error_ulps is not None
    ]
    if not errors or _ceiling(errors) >= entry.max_ulps:
        return False
    item["max_ulps"] = _ceiling(errors)
    return True


def _drop(document: Any, item: Any, remaining: list[str]) -> None:
    if remaining:
        item["op"] = _names(remaining)
        return
    items = document["expectations"]
    index = next(i for i, each in enumerate(items) if each is item)
    # The parser hangs the comments above an entry on the end of the one before it.
    ending = item.ca.items.get(list(item)[-1], [None] * 4)[2]
    following = ending.value.partition("\n")[2] if ending else ""
    del items[index]
    if following.strip():
        kept = "\n".join(line.strip().removeprefix("#").strip() for line in following.splitlines())
        if index < len(items):
            items.yaml_set_comment_before_after_key(index, before=kept.strip(), indent=2)
        else:
            document.yaml_set_comment_before_after_key("expectations", before=kept.strip())


def _names(names: Sequence[str]) -> Any:
    if len(names) == 1:
        return names[0]
    listed = CommentedSeq(names)
    listed.fa.set_flow_style()
    return listed


def _new_entries(
    results: Sequence[Result], entries: Sequence[Entry], variant: str | None
) -> list[Any]:
    groups: dict[tuple[str, str, str], list[tuple[Result, Failure]]] = {}
    for result in results:
        for failure in list(result.unexcused):
            # A failure that an entry names is past its ceiling or its date, and stays a failure.
            named = any(entries[number].names(failure) for number in result.entries)
            if not named and failure.kind != "internal":
                groups.setdefault((result.op, result.kind, failure.kind), []).append(
                    (result, failure)
                )
                result.unexcused.remove(failure)
        if result.outcome.failures and not result.unexcused and result.status != "xfailed":
            result.status, result.remark = "xfailed", "added by this run"
    return [_entry(group, variant) for group in groups.values()]


def _entry(group: list[tuple[Result, Failure]], variant: str | None) -> Any:
    result, worst = max(group, key=lambda each: each[1].error_ulps or 0)
    item = CommentedMap(op=result.op, kind=result.kind)
    item["dtype"] = _names(list(dict.fromkeys(each.dtype for each, _ in group)))
    if variant:
        item["variant"] = variant
    classes = CommentedMap()
    for axis in result.classes:
        labels = list(dict.fromkeys(each.classes.get(axis, "") for each, _ in group))
        # Few labels for many cases suggest a cause, where one case's labels are mostly chance.
        if "" not in labels and (axis == "refuse" or 3 * len(labels) <= min(len(group), 9)):
            classes[axis] = _names(labels)
    if classes:
        classes.fa.set_flow_style()
        item["classes"] = classes
    item["failure"] = worst.kind
    if worst.kind == "value" and worst.error_ulps:
        item["max_ulps"] = _ceiling([worst.error_ulps])
    item["reason"] = "Not yet explained: " + " ".join(worst.reason.split())[:200]
    return item


def _write(path: Path, document: Any) -> None:
    text = io.StringIO()
    new_yaml().dump(document, text)
    path = path.resolve()
    draft = path.with_name(f"{path.name}.new")
    try:
        draft.write_text(text.getvalue(), encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        raise SuiteError(f"could not write {path}: {error}") from error
