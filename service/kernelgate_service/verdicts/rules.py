"""Whose fault one test's failure is. Whatever the evidence does not excuse is `new`."""

import math
from collections.abc import Sequence

from kernelgate_service.runs.states import Verdict
from kernelgate_service.verdicts import chance
from kernelgate_service.verdicts.facts import Decision, Facts, Failure, Need, Policy, Trial

_IMPROBABLE = 0.001
_PLAUSIBLE = 0.05
_RATES_DIFFER = 0.02
_ENOUGH_RECURRENCES = 4
_UNMEASURED_RATE = 0.5  # For a test that was quarantined by hand.


def decide(facts: Facts, policy: Policy) -> Decision | Need:
    if all(trial.failure for trial in facts.head):
        return _steady(facts, policy, facts.head, facts.base)
    if _stands(facts, policy, facts.head, facts.base):
        return _pre_existing(policy, facts.base)
    return _intermittent(facts, policy)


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
    if not _may_ask_base(facts, policy) or not all(trial.failure for trial in base):
        return None
    alike = [_resembles(failure, _failures(base)) for failure in _failures(head)]
    if not base or (any(alike) and len(base) < _base_streak(facts, policy)):
        return Need("base", "any", in_full_suite)
    # It may fail in one way in isolation and in another in the full suite.
    if any(alike) and not all(alike) and not any(trial.in_full_suite for trial in base):
        return Need("base", "any", in_full_suite=True)
    return None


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
    if all(_no_worse(failure, there) for failure in _failures(head)):
        return f"It failed on {name} too, but that could not be confirmed."
    errors = [[f.error_ulps or 0 for f in side] for side in (_failures(head), there)]
    if max(errors[0]) > max(errors[1]) > 0:
        sizes = f"{max(errors[0]):.3g} ulps against {max(errors[1]):.3g}"
        return f"It fails on {name} too, but the error has grown: {sizes}."
    return f"It fails on {name} too, but in a different way."


def _intermittent(facts: Facts, policy: Policy) -> Decision | Need:
    """It has both failed and passed on this code."""
    failures = _failures(facts.head)
    on_base = all(_resembles(failure, _failures(facts.base)) for failure in failures)
    known = facts.known and all(failure.loose in facts.known.signatures for failure in failures)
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
    surprise = chance.at_least(len(_failures(repeats)), len(repeats), rate)
    more = policy.head_open and sum(trial.recent for trial in repeats) < policy.repeats
    if _IMPROBABLE < surprise <= _PLAUSIBLE and more:
        return Need("head")
    if surprise > _IMPROBABLE:
        return _familiar_flake(facts, policy, bool(known))
    if _may_ask_base(facts, policy) and len(facts.base) < policy.repeats:
        return Need("base", "same")
    why = f"{_tally(facts.head)}, which is improbable at its known rate of at most {rate:.1%}."
    return Decision(Verdict.NEW, why, facts.base[-1].run_id if facts.base else None)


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
    if policy.against == "base" and not base:
        if _may_ask_base(facts, policy):
            return Need("base", "same")
        return Decision(Verdict.NEW, f"{tally}. {_on_the_base(facts, policy, facts.head, base)}")
    only_in_full_suite = _only_in_full_suite(facts.head)
    if only_in_full_suite and _stands(facts, policy, _full_suite(facts.head), _full_suite(base)):
        return _pre_existing(policy, _full_suite(base))
    repeats = [trial for trial in _repeats(facts.head) if trial.recent]
    recurrences = len(_failures(repeats))
    if len(repeats) < policy.repeats and recurrences < _ENOUGH_RECURRENCES:
        if policy.head_open:
            return Need("head", "same")
        return Decision(Verdict.NEW, f"{tally}, and could not be repeated enough to excuse it.")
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
    enough = policy.repeats * (2 if recurrences else 1)
    if _may_ask_base(facts, policy) and not differ and len(base) < enough:
        return Need("base", "same")
    why = _tally(facts.head)
    if base:
        why += f", and never in that way in {len(base)} on {policy.base_name}"
    first_sight = not recurrences or policy.against == "previous"
    if first_sight:
        why += ". A wrong value that comes and goes is a race or a bad card"
    return Decision(Verdict.NEW, f"{why}.", base[-1].run_id if base else None, first_sight)


def _in_full_suite(facts: Facts, policy: Policy) -> Decision | Need:
    """Passing in isolation clears nothing, so only runs of the whole job count."""
    head = _full_suite(facts.head)
    if policy.head_open and not (len(head) > 1 and head[-1].recent):
        return Need("head", "same", in_full_suite=True)
    return _steady(facts, policy, head, _full_suite(facts.base), in_full_suite=True)


def _wavers(trials: Sequence[Trial]) -> bool:
    """It has failed and passed under the same conditions."""
    failed = {trial.in_full_suite for trial in trials if trial.failure}
    return any(trial.in_full_suite in failed for trial in trials if not trial.failure)


def _only_in_full_suite(trials: Sequence[Trial]) -> bool:
    return all(trial.in_full_suite == bool(trial.failure) for trial in trials)


def _stands(facts: Facts, policy: Policy, head: Sequence[Trial], base: Sequence[Trial]) -> bool:
    """The base fails in the same way, and too steadily for that to be a flake of its own."""
    there = _failures(base)
    return len(there) == len(base) >= _base_streak(facts, policy) and all(
        _no_worse(failure, there) for failure in _failures(head)
    )


def _pre_existing(policy: Policy, base: Sequence[Trial]) -> Decision:
    why = f"It fails in the same way on {policy.base_name}."
    return Decision(Verdict.PRE_EXISTING, why, base[-1].run_id)


def _no_worse(failure: Failure, base: Sequence[Failure]) -> bool:
    alike = [other for other in base if other.loose == failure.loose]
    exact = {other.exact for other in alike}
    # Numbers in the message count, unless they vary on the base as well.
    if failure.exact not in exact and len(exact) < 2:
        return False
    return (failure.error_ulps or 0) <= max(other.error_ulps or 0 for other in alike)


def _resembles(failure: Failure, others: Sequence[Failure]) -> bool:
    return any(other.loose == failure.loose for other in others)


def streak(facts: Facts, policy: Policy) -> int:
    """How many failures in a row it takes to rule out the test's own flakiness."""
    usual = 1 + policy.confirmations
    if not (facts.known or facts.quarantined):
        return usual
    rate = min(max(_known_rate(facts), _IMPROBABLE), 0.99)
    further = math.ceil(math.log(_IMPROBABLE) / math.log(rate))
    return max(usual, 3, 1 + min(further, policy.repeats))


def _base_streak(facts: Facts, policy: Policy) -> int:
    return max(2, streak(facts, policy)) if policy.against == "base" else 1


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


def _failures(trials: Sequence[Trial]) -> list[Failure]:
    return [trial.failure for trial in trials if trial.failure]


def _tally(trials: Sequence[Trial]) -> str:
    return f"Failed {len(_failures(trials))} of {len(trials)} runs"
