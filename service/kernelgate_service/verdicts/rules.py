"""Whose fault one test's failure is. Whatever the evidence does not excuse is `new`."""

import math
from collections.abc import Sequence
from dataclasses import replace

from kernelgate_service.runs.states import Verdict
from kernelgate_service.verdicts import chance, severity
from kernelgate_service.verdicts.facts import Decision, Facts, Failure, Need, Policy, Trial

_IMPROBABLE = 0.001
_PLAUSIBLE = 0.05
_RATES_DIFFER = 0.02
_ENOUGH_RECURRENCES = 4
_UNMEASURED_RATE = 0.5  # For a test that was quarantined by hand.


def decide(facts: Facts, policy: Policy) -> Decision | Need | None:
    """None where its failures say nothing about this code as the job runs it."""
    if facts.disabled:
        return Decision(Verdict.FLAKY, "It is disabled, though its runner ran it all the same.")
    if not _needs_its_neighbours(facts):
        return _decide(facts, policy)
    head = _full_suite(facts.head)
    if not _failures(head):
        shown = len(head) > 1 or _fails_alone(facts.base, 2) or not policy.head_open
        return None if shown else Need("head", "same", in_full_suite=True)
    together = replace(facts, head=head, base=_full_suite(facts.base))
    outcome = _decide(together, replace(policy, repeats=policy.whole_repeats))
    return replace(outcome, in_full_suite=True) if isinstance(outcome, Need) else outcome


def _needs_its_neighbours(facts: Facts) -> bool:
    """It can pass in the full suite and never does in isolation, so a run there says nothing."""

    def passes(trials: Sequence[Trial]) -> bool:
        return any(not trial.failure for trial in _full_suite(trials))

    if not (_fails_alone(facts.head, 0) and _full_suite(facts.head)):
        return False
    if passes(facts.base) and _fails_alone(facts.base, 2):
        return True
    return passes(facts.head) and _fails_alone(facts.head, _ENOUGH_RECURRENCES)


def _fails_alone(trials: Sequence[Trial], times: int) -> bool:
    alone = _isolated(trials)
    return len(_failures(alone)) == len(alone) >= times


def _decide(facts: Facts, policy: Policy) -> Decision | Need | None:
    if all(trial.failure for trial in facts.head):
        return _steady(facts, policy, facts.head, facts.base)
    if _stands(facts, policy, facts.head, facts.base):
        return _pre_existing(policy, facts.base)
    outcome = _intermittent(facts, policy)
    excused = isinstance(outcome, Decision) and outcome.verdict == Verdict.FLAKY
    if not excused and _may_be_over(facts.head):
        return _after_a_rerun(facts, policy)
    return outcome


def _steady(
    facts: Facts,
    policy: Policy,
    head: Sequence[Trial],
    base: Sequence[Trial],
    in_full_suite: bool = False,
) -> Decision | Need:
    """Every trial in `head` failed."""
    stands = _stands(facts, policy, head, base)
    # A branch confirms even an old failure, since pull requests will take it as their evidence.
    if stands and policy.against == "base":
        return _pre_existing(policy, base)
    sampled = facts.sampled and not facts.known
    if len(head) < streak(facts, policy) and policy.head_open and not sampled:
        return Need("head", "another", in_full_suite)
    if stands:
        return _pre_existing(policy, base)
    if need := _need_of_base(facts, policy, head, base, in_full_suite):
        return need
    failed = "Failed once" if len(head) == 1 else f"Failed {len(head)} times out of {len(head)}"
    if in_full_suite:
        failed += " in the full suite, though it passes in isolation"
    elif sampled and len(head) == 1:
        failed = "Failed with many others, of which a sample failed again"
    if facts.known and len(head) > 1:
        failed += f", which is improbable at its known rate of at most {facts.known.rate:.1%}"
    link = base[-1].run_id if base else None
    return Decision(Verdict.NEW, f"{failed}. {_on_the_base(facts, policy, head, base)}", link)


def _need_of_base(
    facts: Facts, policy: Policy, head: Sequence[Trial], base: Sequence[Trial], in_full_suite: bool
) -> Need | None:
    if not all(trial.failure for trial in base):
        return _need_of_company(facts, policy, head, base)
    if not _may_ask_base(facts, policy):
        return None
    if not base:
        return Need("base", "any", in_full_suite)
    if not any(severity.alike(failure, _failures(base)) for failure in _failures(head)):
        return None
    if _full_suite(head) and len(_full_suite(base)) < _whole_runs_to_excuse(facts, policy):
        return Need("base", "any", in_full_suite=True)
    if _base_lacks_sizes(facts, policy):
        return Need("base", "any", in_full_suite=bool(_full_suite(head)))
    if len(base) < _base_streak(facts, policy):
        return Need("base", "any", in_full_suite)
    needs = (_need_of_measures(policy, trial, head, base) for trial in head)
    need = next(filter(None, needs), None)
    return replace(need, in_full_suite=True) if need and in_full_suite else need


def _need_of_company(
    facts: Facts, policy: Policy, head: Sequence[Trial], base: Sequence[Trial]
) -> Need | None:
    """It passes on the base. But a flake is not confirmed by a test that cannot run alone."""
    alone, together = _failures(_isolated(head)), _failures(_full_suite(head))
    unlike = not all(severity.alike(failure, together) for failure in alone)
    if not (alone and (unlike or facts.known or facts.quarantined) and _fails_alone(base, 0)):
        return None
    if _may_ask_base(facts, policy):
        return Need("base") if len(_isolated(base)) < 2 else None
    once = unlike and len(together) == 1 and policy.head_open
    return Need("head", "same", in_full_suite=True) if once else None


def _need_of_measures(
    policy: Policy, trial: Trial, head: Sequence[Trial], base: Sequence[Trial]
) -> Need | None:
    """More of the base's runs, where they could yet show that this failure is no worse."""
    assert trial.failure
    if _is_covered(trial, base):
        return None
    if not _isolated(base) and not trial.in_full_suite:
        return Need("base")
    like = severity.alike(trial.failure, _comparable(trial, base))
    if not (like and any(severity.wanders(_failures(side)) for side in (head, base))):
        return None
    if trial.in_full_suite and len(_isolated(base)) > 1 and not _company_is_immaterial(base):
        more = len(_full_suite(base)) < policy.whole_repeats
        return Need("base", "any", in_full_suite=True) if more else None
    return Need("base") if len(base) < 2 * policy.repeats else None


def _on_the_base(facts: Facts, policy: Policy, head: Sequence[Trial], base: Sequence[Trial]) -> str:
    name, there = policy.base_name, _failures(base)
    if policy.against == "nothing":
        return "There is no base to compare with."
    if not base:
        absent = facts.absent_on_base
        return f"It does not run on {name}." if absent else f"It could not be run on {name}."
    if len(there) < len(base):
        mostly = f" {len(base) - len(there)} times out of {len(base)}" if there else ""
        return f"It passes on {name}{mostly}."
    if not all(severity.alike(failure, there) for failure in _failures(head)):
        return f"It fails on {name} too, but in a different way."
    for trial in head:
        if trial.failure and (how := severity.worsening(trial.failure, _comparable(trial, base))):
            return f"It fails on {name} too, but {how}."
    if _full_suite(head) and not _full_suite(base):
        return f"It fails on {name} in isolation, but could not be run there in the full suite."
    return f"It failed on {name} too, but that could not be confirmed."


def _intermittent(facts: Facts, policy: Policy) -> Decision | Need:
    """It has both failed and passed on this code."""
    failures = _failures(facts.head)
    on_base = all(severity.same_flake(failure, _failures(facts.base)) for failure in failures)
    known = facts.known and all(severity.same_flake(f, facts.known.failures) for f in failures)
    familiar = known or facts.quarantined
    flakes_on_base = on_base and (_wavers(facts.base) or not _only_in_full_suite(facts.head))
    if not (familiar or flakes_on_base):
        return _unfamiliar(facts, policy)
    if policy.always_in_full_suite and _only_in_full_suite(facts.head):
        return _in_full_suite(facts, policy)
    rate = _known_rate(facts) if familiar else 0
    if on_base:
        rate = max(rate, chance.interval(len(_failures(facts.base)), len(facts.base))[1])
    repeats = _repeats(facts.head)
    surprise = _surprise(repeats, rate)
    more = policy.head_open and sum(trial.recent for trial in repeats) < policy.repeats
    if _IMPROBABLE < surprise <= _PLAUSIBLE and more:
        return Need("head")
    if surprise > _IMPROBABLE:
        return _familiar_flake(facts, policy, bool(known))
    if _may_ask_base(facts, policy) and _base_is_short(facts, policy.repeats, policy):
        return Need("base", "same")
    why = f"{_tally(facts.head)}, which is improbable at its known rate of at most {rate:.1%}."
    return Decision(Verdict.NEW, why, facts.base[-1].run_id if facts.base else None)


def _surprise(repeats: Sequence[Trial], rate: float) -> float:
    """The chance of so many failures. What was once improbable stays so, whatever passes follow."""
    failures = 0
    for runs, trial in enumerate(repeats, 1):
        failures += bool(trial.failure)
        if trial.failure and (then := chance.at_least(failures, runs, rate)) <= _IMPROBABLE:
            return then
    return chance.at_least(failures, len(repeats), rate)


def _familiar_flake(facts: Facts, policy: Policy, known: bool) -> Decision:
    tally = _tally(facts.head)
    if known and facts.known:
        times = "once" if facts.known.sightings == 1 else f"{facts.known.sightings} times"
        why = f"{tally}. It has flaked in this way before: {times}, without this change."
        return Decision(Verdict.FLAKY, why, facts.known.run_id)
    if facts.quarantined:
        return Decision(Verdict.FLAKY, f"{tally}. It is in quarantine.")
    why = f"{tally}, and {len(_failures(facts.base))} of {len(facts.base)} on {policy.base_name}."
    return Decision(Verdict.FLAKY, why, facts.base[-1].run_id)


def _unfamiliar(facts: Facts, policy: Policy) -> Decision | Need:
    """Nobody has seen it flake like this, so it is repeated on both sides."""
    tally, base = _tally(facts.head), facts.base
    if policy.against == "base" and not base and _may_ask_base(facts, policy):
        return Need("base", "same")
    only_in_full_suite = _only_in_full_suite(facts.head)
    if only_in_full_suite and _stands(facts, policy, _full_suite(facts.head), _full_suite(base)):
        return _pre_existing(policy, _full_suite(base))
    if policy.against == "base" and not base:
        if policy.head_open and _fails_alone(facts.head, 1):  # It may only need its neighbours.
            return Need("head", "same")
        return Decision(Verdict.NEW, f"{tally}. {_on_the_base(facts, policy, facts.head, base)}")
    repeats = _repeats(facts.head)
    recurrences = len(_failures(repeats))
    wanted = policy.repeats * (2 if facts.changed and not recurrences else 1)
    if len(repeats) < wanted and recurrences < _ENOUGH_RECURRENCES:
        if policy.head_open:
            return Need("head", "same")
        if len(repeats) < policy.repeats:
            why = f"{tally}, and could not be repeated enough to excuse it."
            return Decision(Verdict.NEW, why)
    if only_in_full_suite:
        return _in_full_suite(facts, policy)
    wrong_value = any(failure.wrong_value for failure in _failures(facts.head))
    if not wrong_value and (not recurrences or policy.against == "previous"):
        return Decision(Verdict.FLAKY, f"{tally} on the same code.")
    return _against_a_clean_base(facts, policy, repeats)


def _against_a_clean_base(
    facts: Facts, policy: Policy, repeats: Sequence[Trial]
) -> Decision | Need:
    base, recurrences = facts.base, len(_failures(repeats))
    differ = chance.all_on_one_side(recurrences, len(repeats), len(base)) < _RATES_DIFFER
    enough = policy.repeats * (4 if recurrences else 1)
    if _may_ask_base(facts, policy) and not differ and _base_is_short(facts, enough, policy):
        return Need("base", "same")
    why = _tally(facts.head)
    if base:
        why += f", and never in that way in {len(base)} on {policy.base_name}"
    first_sight = not recurrences or policy.against == "previous"
    if first_sight:
        why += ". A wrong value that comes and goes is a race or a bad card"
    return Decision(Verdict.NEW, f"{why}.", base[-1].run_id if base else None, first_sight)


def _base_is_short(facts: Facts, enough: int, policy: Policy) -> bool:
    """A re-run cannot take failures back, but it gives the base more chances to show the same."""
    rerun = not facts.head[0].recent
    fresh = sum(trial.recent for trial in facts.base)
    return len(facts.base) < enough or (rerun and fresh < policy.repeats)


def _in_full_suite(facts: Facts, policy: Policy) -> Decision | Need:
    """Passing in isolation clears nothing, so only runs of the whole job count."""
    head = _full_suite(facts.head)
    if policy.head_open and not (len(head) > 1 and head[-1].recent):
        return Need("head", "same", in_full_suite=True)
    return _steady(facts, policy, head, _full_suite(facts.base), in_full_suite=True)


def _may_be_over(head: Sequence[Trial]) -> bool:
    """Its failures all came before a re-run, from a cause that may since have been mended.

    One that failed again after a pass, with the same inputs, has shown that it comes and goes.
    """
    failed = [trial for trial in head if trial.failure]
    if any(trial.recent for trial in failed) or (len(failed) == 1 and not failed[0].differs):
        return False
    if all(trial.differs == "inputs" for trial in failed):
        return True
    passed_in = set()
    for trial in head:
        if not trial.failure:
            passed_in.add(trial.in_full_suite)
        elif trial.in_full_suite in passed_in:
            return False
    return True


def _after_a_rerun(facts: Facts, policy: Policy) -> Decision | Need | None:
    """Only a long row of passes, in the company in which it failed, outweighs its failures."""
    failed = [trial for trial in facts.head if trial.failure]
    last = max(place for place, trial in enumerate(facts.head) if trial.failure)
    together = all(trial.in_full_suite for trial in failed) and len(failed) > 1
    since = facts.head[last + 1 :]
    passes = len(_full_suite(since) if together else since)
    wanted = 2 * (policy.whole_repeats if together else policy.repeats)
    if passes < wanted:
        if policy.head_open:
            return Need("head", "same", together)
        why = f"{_tally(facts.head)}, and has since passed only {passes} of {wanted} times."
        return Decision(Verdict.NEW, why)
    if all(trial.differs for trial in failed):
        return None
    outcome = _intermittent(replace(facts, head=[failed[-1], *since]), policy)
    if isinstance(outcome, Decision) and outcome.verdict == Verdict.FLAKY:
        why = f"Failed {len(failed)} times, and after a re-run passed {passes} times in a row."
        return Decision(Verdict.FLAKY, why)
    return outcome


def _wavers(trials: Sequence[Trial]) -> bool:
    """It has failed and passed under the same conditions."""
    failed = {trial.in_full_suite for trial in trials if trial.failure}
    return any(trial.in_full_suite in failed for trial in trials if not trial.failure)


def _only_in_full_suite(trials: Sequence[Trial]) -> bool:
    return all(trial.in_full_suite == bool(trial.failure) for trial in trials)


def _stands(facts: Facts, policy: Policy, head: Sequence[Trial], base: Sequence[Trial]) -> bool:
    """The base fails no better, and too steadily for that to be a flake of its own."""
    if not len(_failures(base)) == len(base) >= _base_streak(facts, policy):
        return False
    wholes = len(_full_suite(base))
    if _failures(_full_suite(head)) and wholes < _whole_runs_to_excuse(facts, policy):
        return False
    covered = all(_is_covered(trial, base) for trial in head if trial.failure)
    return covered and not _base_lacks_sizes(facts, policy)


def _base_lacks_sizes(facts: Facts, policy: Policy) -> bool:
    """Its stored report is of an older version, and a new one may say more."""
    head, base = (any(f.sizes for f in _failures(side)) for side in (facts.head, facts.base))
    asked = any(trial.recent and trial.in_full_suite for trial in facts.base)
    return head and not base and not asked and _may_ask_base(facts, policy)


def _is_covered(trial: Trial, base: Sequence[Trial]) -> bool:
    assert trial.failure
    return severity.no_worse(trial.failure, _comparable(trial, base))


def _comparable(trial: Trial, base: Sequence[Trial]) -> list[Failure]:
    """The base's failures in the same company, or all of them where that makes no difference."""
    if trial.in_full_suite and not _company_is_immaterial(base):
        return _failures(_full_suite(base))
    return _failures(base)


def _company_is_immaterial(base: Sequence[Trial]) -> bool:
    alone, together = _failures(_isolated(base)), _failures(_full_suite(base))
    return severity.wanders(alone) and all(severity.same_flake(each, together) for each in alone)


def _pre_existing(policy: Policy, base: Sequence[Trial]) -> Decision:
    why = f"It fails in the same way on {policy.base_name}."
    return Decision(Verdict.PRE_EXISTING, why, base[-1].run_id)


def streak(facts: Facts, policy: Policy) -> int:
    """How many failures in a row it takes to rule out the test's own flakiness."""
    usual = 1 + policy.confirmations
    rates = [_known_rate(facts)] if facts.known or facts.quarantined else []
    same = severity.alike(_failures(facts.head)[0], _failures(facts.base))
    if same and policy.against == "base" and _wavers(facts.base):
        rates.append(chance.interval(len(same), len(facts.base))[1])
    if not rates:
        return usual
    further = math.ceil(math.log(_IMPROBABLE) / math.log(min(max(*rates, _IMPROBABLE), 0.99)))
    return max(usual, 3, 1 + min(further, policy.longest_streak))


def _base_streak(facts: Facts, policy: Policy) -> int:
    return max(2, streak(facts, policy)) if policy.against == "base" else 1


def _whole_runs_to_excuse(facts: Facts, policy: Policy) -> int:
    """A test that always fails alone may have only flaked in the base's one run of the suite."""
    return 2 if policy.against == "base" and (facts.known or facts.quarantined) else 1


def _known_rate(facts: Facts) -> float:
    return facts.known.rate if facts.known else _UNMEASURED_RATE


def _may_ask_base(facts: Facts, policy: Policy) -> bool:
    return policy.against == "base" and policy.base_open and not facts.absent_on_base


def _repeats(trials: Sequence[Trial]) -> Sequence[Trial]:
    """The first failure is why anyone is looking, so it says nothing about a rate."""
    first = next(place for place, trial in enumerate(trials) if trial.failure)
    return trials[first + 1 :]


def _full_suite(trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.in_full_suite]


def _isolated(trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if not trial.in_full_suite]


def _failures(trials: Sequence[Trial]) -> list[Failure]:
    return [trial.failure for trial in trials if trial.failure]


def _tally(trials: Sequence[Trial]) -> str:
    return f"Failed {len(_failures(trials))} of {len(trials)} runs"
