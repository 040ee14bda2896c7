"""What did not run did not pass: tests that the base passes, and that a change skips or drops."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np
from sqlalchemy.orm import Session

from kernelgate_service.results.cases import FAILING, PASSING
from kernelgate_service.results.sheets import ABSENT, CODES, aligned, details, sets_of
from kernelgate_service.results.signatures import fingerprints
from kernelgate_service.results.tables import ResultSet
from kernelgate_service.runs.lost_tests import LostTests
from kernelgate_service.runs.states import UNFINISHED, Cause
from kernelgate_service.runs.tables import Job
from kernelgate_service.verdicts.evidence import Evidence
from kernelgate_service.verdicts.prose import counted, some
from kernelgate_service.verdicts.tables import Inquiry

_RAN = FAILING | PASSING
_MOST_KEPT = 1000


def other_shards_are_done(session: Session, job: Job) -> bool:
    """Each has run all that it will, or is itself waiting to know that."""

    def is_done(shard: Job) -> bool:
        inquiry = session.get(Inquiry, shard.id) if shard.state in UNFINISHED else None
        waiting = inquiry and inquiry.awaits_shards and shard.cause == Cause.EVIDENCE
        return shard.state not in UNFINISHED or bool(waiting)

    return all(is_done(shard) for shard in job.shards() if shard is not job)


def on_other_shards(evidence: Evidence) -> list[ResultSet]:
    others = (shard for shard in evidence.job.shards() if shard is not evidence.job)
    return [s for shard in others for s in sets_of(evidence.session, shard.id) if not s.invalidated]


def any_passed(evidence: Evidence, sets: Iterable[ResultSet]) -> bool:
    return any(evidence.sheet(results).mask(PASSING).any() for results in sets)


def not_run(evidence: Evidence, base: Iterable[ResultSet], head: Sequence[ResultSet]) -> list[str]:
    """The tests that pass in any of `base`, and neither pass nor fail in any of `head`."""
    ran, found = [CODES[status] for status in _RAN], set()
    for results in _distinct(base):
        there = evidence.sheet(results)
        missing = there.mask(("passed",))
        for here in _distinct(head):
            if missing.any():
                missing = missing & ~np.isin(aligned(there, evidence.sheet(here)), ran)
        found.update(there.names.at(np.flatnonzero(missing).tolist()))
    return sorted(found)


def _distinct(sets: Iterable[ResultSet]) -> Iterable[ResultSet]:
    return {(results.catalog, results.statuses): results for results in sets}.values()


def newly_skipped(evidence: Evidence, before: ResultSet, whole: ResultSet) -> bool:
    here = evidence.sheet(whole)
    skipped = here.mask(("skipped",))
    return bool(
        skipped.any()
        and (skipped & (aligned(here, evidence.sheet(before)) != CODES["skipped"])).any()
    )


def revealed(evidence: Evidence, trimmed: ResultSet, whole: ResultSet) -> bool:
    """Leaving failures out let the runner get to further tests."""
    return bool((aligned(evidence.sheet(trimmed), evidence.sheet(whole)) == ABSENT).any())


def lost(
    evidence: Evidence,
    base: Sequence[ResultSet],
    head: Sequence[ResultSet],
    disabled: Collection[str],
) -> list[str]:
    names = [name for name in not_run(evidence, base, head) if name not in disabled]
    if names:
        names = _not_renamed_by_chance(names, not_run(evidence, evidence.sound_sets, base))
    return sorted({*names, *_lost_from_a_report(evidence, base, head)}.difference(disabled))


def _not_renamed_by_chance(gone: list[str], added: list[str]) -> list[str]:
    """A name may hold an address or a time, and so be another in each run."""
    spare = Counter(fingerprints("", name)[0] for name in added)
    kept = []
    for name in gone:
        key = fingerprints("", name)[0]
        spare[key] -= 1
        if spare[key] < 0:
            kept.append(name)
    return kept


def _lost_from_a_report(
    evidence: Evidence, base: Sequence[ResultSet], head: Sequence[ResultSet]
) -> list[str]:
    """A name that several reports hold may still run in one of them and not in another."""
    last = next((s for s in reversed(base) if s.whole and len(s.files or ()) > 1), None)
    if last is None:
        return []
    wanted = {
        name: detail.copies.count(0)
        for name, detail in details(evidence.session, last).items()
        if detail.copies and len(detail.copies) > 1
    }
    ran: Counter[str] = Counter()
    for results in head if wanted else ():
        described = details(evidence.session, results, wanted)
        for name, status in evidence.sheet(results).statuses(wanted).items():
            copies = name in described and described[name].copies
            times = sum(n >= 0 for n in copies) if copies else int(status in _RAN)
            ran[name] = max(ran[name], times)
    return [name for name, times in wanted.items() if ran[name] < times]


def reports_gone(
    base: Sequence[ResultSet], head: Sequence[ResultSet], names: Collection[str]
) -> list[str]:
    """Those of the base that the change does not write, and whose tests have not just moved."""
    written = {path for results in head for path in results.files or ()}
    there = {path: file for results in base for path, file in (results.files or {}).items()}
    if len(there) < 2:
        return []
    return sorted(path for path, f in there.items() if path not in written and f.witness in names)


def described(
    job: Job, names: Sequence[str], count: int, base_name: str, allowed: int, why: str
) -> LostTests:
    what = f"{counted(count, 'test')} that passed on {base_name} no longer run{'s' * (count == 1)}"
    said = "." if job.private else f": {some(names, count)}. {why}".rstrip()
    return LostTests(list(names[:_MOST_KEPT]), count, allowed, f"In {job.name}, {what}{said}")


def find_on_this_shard(evidence: Evidence) -> None:
    """Another shard may have missed tests that are here, while this one had no results."""
    for shard in evidence.job.shards():
        if shard is evidence.job or not (missed := shard.lost_tests):
            continue
        here = {
            name
            for results in evidence.sound_sets
            for name, status in evidence.sheet(results).statuses(missed.names).items()
            if status in _RAN
        }
        if here:
            names, count = [n for n in missed.names if n not in here], missed.count - len(here)
            again = described(shard, names, count, evidence.base_name, missed.allowed, "")
            shard.lost_tests = again if names else None
