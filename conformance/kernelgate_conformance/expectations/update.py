"""Rewrites an expectations file to fit a run, keeping its comments."""

import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml.comments import CommentedMap, CommentedSeq

from kernelgate_conformance.errors import SuiteError
from kernelgate_conformance.expectations.drafting import draft
from kernelgate_conformance.expectations.entries import Entry, fingerprint
from kernelgate_conformance.expectations.measuring import FEW, Sighting, ulps_ceiling, wrong_cap
from kernelgate_conformance.expectations.read import new_yaml, read_document
from kernelgate_conformance.judge import Failure
from kernelgate_conformance.running.results import Result
from kernelgate_conformance.running.runner import Run
from kernelgate_conformance.selection import read_text


def update_file(path: Path, entries: Sequence[Entry], run: Run, again: Run | None) -> str:
    """Adds new failures, drops what now passes and lowers ceilings; it never raises one.

    `again` is from `run_again`. The run's results are changed to what they are under the new file.
    """
    document = read_document(path) if path.exists() else None
    text = read_text(path) if path.exists() else ""
    if document is None or not document.get("expectations"):
        document = new_yaml().load(_with_empty_list(text, document))
        document["expectations"] = CommentedSeq()
    items = document["expectations"]
    by_line = {item.lc.line + 1: item for item in items}
    results = [*run.results, *(again.results if again else ())]
    narrowed = lowered = 0
    for number, entry in enumerate(entries):
        item, matched = by_line[entry.line], [x for x in results if number in x.entries]
        if number in run.stale or _is_spent(number, entry, run, matched):
            _drop(document, item, [x for x in entry.op if x not in run.stale.get(number, entry.op)])
            narrowed += 1
        elif _is_whole(number, entry, run) and not entry.sometimes:
            lowered += _lower(item, entry, matched)
            narrowed += _narrow(item, entry, [x for x in run.results if number in x.entries])
    added = _new_entries(run, results, entries)
    items.extend(added)
    for result in run.results:
        if result.status == "xpassed":
            result.status, result.remark = "passed", None
    if added or lowered or narrowed or not path.exists():
        _write(path, document)
    return f"{path}: {len(added)} added, {narrowed} dropped or narrowed, {lowered} lowered"


def _with_empty_list(text: str, document: Any) -> str:
    has_key = document is not None and "expectations" in document
    return text if has_key else f"{text.replace('{}', '').rstrip()}\nexpectations:\n".lstrip()


def _is_whole(number: int, entry: Entry, run: Run) -> bool:
    seen = {result.op for result in run.results}
    return seen >= set(entry.op) and all((number, op) not in run.partial for op in entry.op or [""])


def _is_spent(number: int, entry: Entry, run: Run, matched: Sequence[Result]) -> bool:
    """An entry for other seeds alone never passes unexpectedly, so it goes once none needs it."""
    needed = any(entry.names(failure) for each in matched for failure in each.outcome.failures)
    only_others = entry.cases == frozenset() and run.report.seed in entry.seed
    return only_others and not needed and _is_whole(number, entry, run)


def _lower(item: Any, entry: Entry, matched: Sequence[Result]) -> bool:
    named = [
        Sighting(result, failure)
        for result in matched
        for failure in result.outcome.failures
        if entry.names(failure) and failure.error_ulps is not None
    ]
    # Another entry may be there for the larger errors.
    own = [x for x in named if x.failure in x.result.unexcused or not entry.objection(x.failure)]
    before = dict(item)
    # What a run wrote is not written again for the small differences between runs.
    margin = 2 if entry.seed else 1
    if own and entry.max_ulps is not None and margin * ulps_ceiling(own) < entry.max_ulps:
        item["max_ulps"] = ulps_ceiling(own)
    if own and (old := entry.max_wrong):
        cap, sizes = wrong_cap(own), {1, *(each.failure.elements or 1 for each in own)}
        no_looser = all(min(cap.of(n), n) <= old.of(n) for n in (*sizes, FEW, 2 * FEW, 1 << 40))
        if no_looser and margin * cap.of(max(sizes)) < old.of(max(sizes)):
            item["max_wrong"] = str(cap) if cap.percent else cap.count
    return dict(item) != before


def _narrow(item: Any, entry: Entry, matched: Sequence[Result]) -> bool:
    """Takes the cases that no longer fail out of an entry that a run wrote."""
    own = [result for result in matched if result.seed in entry.seed]
    mended = {
        fingerprint(result.id)
        for result in own
        if result.outcome.status in ("passed", "failed")
        and not any(map(entry.names, result.outcome.failures))
    }
    if mended:
        listed = {fingerprint(result.id) for result in own} if entry.cases is None else entry.cases
        item["cases"] = " ".join(sorted(listed - mended))
    return bool(mended)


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


def _names(names: Sequence[Any]) -> Any:
    if len(names) == 1:
        return names[0]
    listed = CommentedSeq(names)
    listed.fa.set_flow_style()
    return listed


def _new_entries(run: Run, results: Sequence[Result], entries: Sequence[Entry]) -> list[Any]:
    seeds: dict[tuple[str, str], set[int]] = {}
    for result in run.results:
        seeds.setdefault((result.op, result.kind), set()).add(result.seed)
    units: dict[tuple[str, str], list[Result]] = {}
    for result in results:
        units.setdefault((result.op, result.kind), []).append(result)

    def is_new(result: Result, failure: Failure) -> bool:
        """A failure that an entry names is past its ceiling or its date, and stays a failure."""
        named = any(entries[number].names(failure) for number in result.entries)
        return failure.kind != "internal" and not (
            named and result.seed in seeds[result.op, result.kind]
        )

    added = []
    for key, unit in units.items():
        new = [Sighting(x, failure) for x in unit for failure in x.unexcused if is_new(x, failure)]
        if any(each.result.seed in seeds[key] for each in new):
            drafts = draft(new, unit, sorted(seeds[key]))
            added += [_item(fields, run.report.variant) for fields in drafts]
            for each in new:
                each.result.unexcused.remove(each.failure)
                if not each.result.unexcused:
                    each.result.status, each.result.remark = "xfailed", "added by this run"
    return added


def _item(fields: dict[str, Any], variant: str | None) -> Any:
    item = CommentedMap()
    for key, value in fields.items():
        if isinstance(value, dict):
            item[key] = CommentedMap({axis: _names(labels) for axis, labels in value.items()})
            item[key].fa.set_flow_style()
        elif value is not None:
            item[key] = _names(value) if isinstance(value, list) else value
        if key == "dtype" and variant:
            item["variant"] = variant
    return item


def _write(path: Path, document: Any) -> None:
    text = io.StringIO()
    new_yaml().dump(document, text)
    path = path.resolve()
    unfinished = path.with_name(f"{path.name}.new")
    try:
        unfinished.write_text(re.sub(" +$", "", text.getvalue(), flags=re.M), encoding="utf-8")
        unfinished.replace(path)
    except OSError as error:
        raise SuiteError(f"could not write {path}: {error}") from error
