"""Repeating the tests that a pull request adds or edits, since one pass says little of a race."""

import re
import zlib
from collections.abc import Mapping, Sequence, Set
from pathlib import PurePosixPath

import numpy as np

from kernelgate_service.core.settings import VerdictSettings
from kernelgate_service.results.cases import PASSING
from kernelgate_service.results.sheets import sets_of
from kernelgate_service.results.tables import ResultSet
from kernelgate_service.runs.tables import Attempt
from kernelgate_service.verdicts import completeness, earlier_runs, lost_tests
from kernelgate_service.verdicts.evidence import Evidence
from kernelgate_service.verdicts.prose import counted
from kernelgate_service.verdicts.rounds import ignores_lists, seconds

_MOST = 1000
_WORD = re.compile(r"\w+")
_OF_TESTS = re.compile("test|spec", re.IGNORECASE)


def edited(names: Sequence[str], words: Mapping[str, Set[str]]) -> list[str]:
    """Those of `names` that a diff touches, the surest first. `words` are each file's in it."""
    files = [path for path in words if _OF_TESTS.search(path)]
    stems = {PurePosixPath(path).name.partition(".")[0] for path in files}
    in_tests = set().union(*(words[path] for path in files))
    named = {word for each in words.values() for word in each if _OF_TESTS.search(word)}
    ranked = []
    for name in names if stems or named else ():
        *owners, function = _WORD.findall(name.partition("[")[0]) or [""]
        while owners and function.isdigit():  # GoogleTest numbers its parameters.
            function = owners.pop()
        in_its_file = not stems.isdisjoint((*owners, function))
        if function in named or function in in_tests:
            ranked.append((0 if in_its_file else 1, name))
        elif in_its_file:
            ranked.append((2 if owners and owners[-1] in in_tests else 3, name))
    return [name for _, name in sorted(ranked)[:_MOST]]


def of_change(evidence: Evidence, base: Sequence[ResultSet]) -> list[str]:
    """The tests that it adds, and then those that it edits. `base` is what the base runs."""
    sets = _listings(evidence)
    added = lost_tests.not_run(evidence, sets, base) if base else []
    edits = (name for results in sets for name in results.changed or ())
    return list(dict.fromkeys([*added, *edits]))[:_MOST]


def made_flaky(evidence: Evidence) -> list[str]:
    """By an earlier push. This one may be the same code on a newer base, or a mend that is none."""
    session, found = evidence.session, set[str]()
    jobs = earlier_runs.earlier_pushes(session, evidence.job)
    for job_id, names in earlier_runs.blamed_tests(session, jobs).items():
        for results in sets_of(session, job_id):
            statuses = evidence.sheet(results).statuses(names)
            found.update(name for name, status in statuses.items() if status in PASSING)
    return sorted(found)[:_MOST]


def _listings(evidence: Evidence) -> list[ResultSet]:
    return [results for results in evidence.sound_sets if results.changed is not None]


def to_repeat(
    evidence: Evidence, changed: Sequence[str], whole: Attempt, settings: VerdictSettings
) -> tuple[list[str], str | None]:
    """Those for one more round; or none, and a note on what was done."""
    budget, took = settings.changed_test_minutes * 60, dict[str, float]()
    for results in _listings(evidence) or [evidence.sets[whole.id]]:
        took |= _seconds(evidence, results, whole, changed)
    if not (took and budget):
        return [], None
    chosen: list[str] = []
    cost = 0.0
    for name, length in took.items():
        if cost + length <= (budget / settings.repeats if chosen else budget):
            chosen.append(name)
            cost += length
    rounds = [a for a in evidence.attempts if not set(a.only_tests or ()).isdisjoint(chosen)]
    done = [
        a for a in rounds if (s := evidence.sets.get(a.id)) and evidence.sheet(s).statuses(chosen)
    ]
    if rounds:
        cost = seconds(rounds[-1])
    elif ignores_lists(evidence):
        cost = seconds(whole)
    affordable = sum(map(seconds, rounds)) + cost <= budget
    works = len(done) == len(rounds) and completeness.narrowing_works(evidence)
    if chosen and len(done) < settings.repeats and affordable and works:
        return chosen, None
    tests = f"{counted(len(took), 'test')} that the change adds, edits or made flaky"
    if not done:
        why = "they do not run alone" if chosen and affordable else "that would take too long"
        return [], f"Not repeated, since {why}: {tests}."
    share = f"{len(chosen):,} of " if len(chosen) < len(took) else ""
    return [], f"Repeated {counted(len(done), 'time')}: {share}{tests}."


def _seconds(
    evidence: Evidence, results: ResultSet, whole: Attempt, names: Sequence[str]
) -> dict[str, float]:
    """Of those that passed. One that has failed is repeated by the rules for failures."""
    sheet = evidence.sheet(results)
    places, passed = sheet.names.places(names), sheet.mask(("passed",))
    if not places:
        return {}
    timed = np.full(len(passed), seconds(whole) / len(passed))
    if results.seconds:
        timed = np.frombuffer(zlib.decompress(results.seconds), "<f4")
    return {
        name: float(timed[place])
        for name, place in places.items()
        if passed[place] and name not in evidence.first_failed
    }
