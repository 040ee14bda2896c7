"""Trials are letters: P passed, F failed, G failed otherwise, V and W gave a wrong value, W a worse
one, N failed as F does but with other numbers. Capitals ran in the full suite, and small
letters in isolation."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelgate_service.verdicts import chance
from kernelgate_service.verdicts.cards import Round, suspect_card
from kernelgate_service.verdicts.facts import Decision, Facts, Failure, Known, Need, Policy, Trial
from kernelgate_service.verdicts.rules import decide

FAILURES = {
    "p": None,
    "f": Failure("f1", "f", numbers=(1,)),
    "n": Failure("f2", "f", numbers=(2,)),
    "g": Failure("g", "g"),
    "v": Failure("v", "v", 10, wrong_value=True),
    "w": Failure("v", "v", 99, wrong_value=True),
}
CLEAN = "p" * 8


def trials(letters):
    return [Trial(FAILURES[letter.lower()], letter.isupper()) for letter in letters]


def known(rate, signature="f"):
    return {"known": Known([FAILURES[signature]], rate, 3)}


ROWS = {
    "one failure is confirmed on another card": ("F", "P", {}, Need("head", "another")),
    "then the base is asked": ("Ff", "", {}, Need("base")),
    "a plain regression": ("Ff", "P", {}, "new"),
    "a failing test that the change adds": ("Ff", "", {"absent_on_base": True}, "new"),
    "a known break costs no round": ("F", "Ff", {}, "pre-existing"),
    "one failure on the base may be a flake": ("Ff", "F", {}, Need("base")),
    "and was": ("Ff", "Fp", {}, "new"),
    "a flake of the base's takes a longer row": ("Ff", "fp", {}, Need("head", "another")),
    "which a regression gives": ("F" + "f" * 8, "fp", {}, "new"),
    "a different failure of a failing test": ("Gg", "Ff", {}, "new"),
    "other numbers are a different failure": ("Nn", "Ff", {}, "new"),
    "unless they vary on the base too": ("N", "FN", {}, "pre-existing"),
    "a smaller error": ("V", "Ww", {}, "pre-existing"),
    "a larger error": ("Ww", "Vv", {}, "new"),
    "it fails otherwise in isolation, on both sides": (
        "Fg",
        "gg",
        {},
        Need("base", in_full_suite=True),
    ),
    "a known flake needs a pass": ("F", "P", known(0.1), Need("head", "another")),
    "and is then excused": ("Fp", "P", known(0.1), "flaky"),
    "a frequent flake gets more tries": ("Fff", "P", known(0.3), Need("head", "another")),
    "a regression in a flaky test": ("Fffffff", "Pp", known(0.3), "new"),
    "which may only be unable to run alone": ("Fffffff", "P", known(0.3), Need("base")),
    "and is": ("Fffffff", "Pff", known(0.3), Need("head", "another", True)),
    "whose base happened to flake twice": ("Fffffff", "FfF", known(0.3), Need("base")),
    "a known flake failing in a new way": ("Gp", "P", known(0.1), Need("head", "same")),
    "a rare flake twice is looked into": ("Ffp", "P", known(0.005), Need("head")),
    "improbable at its rate": ("Ffpff", CLEAN, known(0.005), "new"),
    "unless the base has worsened too": ("Ffpff", "Pffp", known(0.005), "flaky"),
    "quarantine excuses any flake": ("Gp", "P", {"quarantined": True}, "flaky"),
    "but not a steady failure": ("F" + "f" * 8, "Pp", {"quarantined": True}, "new"),
    "an unknown flake is repeated on the same card": ("Fp", "P", {}, Need("head", "same")),
    "passing in isolation clears nothing": ("F" + CLEAN, "P", {}, Need("head", "same", True)),
    "passing in the full suite does": (f"F{CLEAN}P", "P", {}, "flaky"),
    "it fails only in the full suite": (f"F{CLEAN}F", "P", {}, "new"),
    "so the base must run in the full suite": (
        f"F{CLEAN}F",
        "p",
        {},
        Need("base", in_full_suite=True),
    ),
    "where it did the same": ("Fp", "FpF", {}, "pre-existing"),
    "a flake that the base shares": ("Fp", "pf", {}, "flaky"),
    "the change made it flaky": ("Fpfpfpfpf", "P", {}, Need("base", "same")),
    "as the base's clean runs show": ("Fpfpfpfpf", "p" * 12, {}, "new"),
    "the change added a flaky test": ("Fp", "", {"absent_on_base": True}, "new"),
    "a wrong value at first sight": (f"V{CLEAN}P", CLEAN, {}, "new"),
    "a wrong value that is known": ("Vp", "P", known(0.01, "v"), "flaky"),
    "failing alone on the base excuses nothing": ("Ff", "ff", {}, Need("base", in_full_suite=True)),
    "where it passes with its neighbours": ("FfF", "ffP", {}, "new"),
    "a test that only cannot run alone": ("PffffP", "", {"absent_on_base": True}, None),
    "a disabled test": ("F", "P", {"disabled": True}, "flaky"),
    "one of a confirmed mass": ("F", "P", {"sampled": True}, "new"),
}


@pytest.mark.parametrize(("head", "base", "more", "wanted"), ROWS.values(), ids=ROWS)
def test_against_a_base(head, base, more, wanted):
    outcome = decide(Facts(trials(head), trials(base), **more), Policy())
    assert (outcome.verdict if isinstance(outcome, Decision) else outcome) == wanted


OTHER_POLICIES = {
    "no base": ("Ff", "", Policy("nothing"), "new"),
    "a branch confirms an old failure": ("F", "F", Policy("previous"), Need("head", "another")),
    "and then names it": ("Ff", "F", Policy("previous"), "pre-existing"),
    "a branch's flake is nobody's change": ("Fpfpfpfpf", "P", Policy("previous"), "flaky"),
    "a base that cannot run excuses nothing": ("Ff", "", Policy(base_open=False), "new"),
    "nor do too few repeats": ("Fp", "P", Policy(head_open=False), "new"),
    "in the full suite always": (
        "Fp",
        "fp",
        Policy(always_in_full_suite=True),
        Need("head", "same", True),
    ),
}


@pytest.mark.parametrize(
    ("head", "base", "policy", "wanted"), OTHER_POLICIES.values(), ids=OTHER_POLICIES
)
def test_other_policies(head, base, policy, wanted):
    outcome = decide(Facts(trials(head), trials(base)), policy)
    assert (outcome.verdict if isinstance(outcome, Decision) else outcome) == wanted


LETTERS = st.text("pfngvwPFNGVW", max_size=14)
MORE = st.fixed_dictionaries(
    {
        "known": st.none() | st.floats(0, 1).map(lambda rate: known(rate)["known"]),
        "quarantined": st.booleans(),
        "sampled": st.booleans(),
    }
)
POLICIES = st.builds(Policy, confirmations=st.integers(0, 3), always_in_full_suite=st.booleans())


@given(LETTERS, LETTERS, MORE, POLICIES, st.sampled_from(["base", "previous", "nothing"]))
def test_there_is_always_a_verdict_once_no_round_may_run(head, base, more, policy, against):
    closed = replace(policy, against=against, head_open=False, base_open=False)
    assert isinstance(decide(Facts(trials("F" + head), trials(base), **more), closed), Decision)


@given(st.text("fgvFGV", max_size=14), LETTERS, MORE, POLICIES)
def test_what_never_passes_here_and_can_on_the_base_is_never_excused(head, base, more, policy):
    outcome = decide(Facts(trials("F" + head), trials(base + "p"), **more), policy)
    assert isinstance(outcome, Need) or outcome.verdict == "new"


def test_intervals_and_tails_match_scipy():
    from scipy import stats

    wilson = stats.binomtest(3, 40).proportion_ci(method="wilson")
    assert chance.interval(3, 40) == pytest.approx(wilson, abs=1e-4)
    assert chance.at_least(3, 8, 0.1) == pytest.approx(stats.binom.sf(2, 8, 0.1))
    fisher = stats.fisher_exact([[4, 4], [0, 12]], alternative="greater").pvalue
    assert chance.all_on_one_side(4, 8, 12) == pytest.approx(fisher)


def rounds(text, tests=frozenset("t")):
    """`aF bP`: failed on card a, passed on card b."""
    return [
        Round(card, *((tests, frozenset()) if end == "F" else (frozenset(), tests)))
        for card, end in text.split()
    ]


CARDS = {
    "it fails everywhere": ("aF bF", "", "no suspicion"),
    "it passes elsewhere": ("aF bP", "", "head here"),
    "and here too": ("aF bP aP", "", "no suspicion"),
    "one pass elsewhere may be luck": ("aF bP aF aF aF", "", "head elsewhere"),
    "the head alone cannot condemn a card": ("aF bP aF aF aF bP bP", "", "base here"),
    "the base passes there": ("aF bP aF aF aF bP bP", "aP", "no suspicion"),
    "the base fails there": ("aF bP aF aF aF bP bP", "aF aF aF aF", None),
}


@pytest.mark.parametrize(("head", "baseline", "wanted"), CARDS.values(), ids=CARDS)
def test_cards(head, baseline, wanted):
    suspicion = suspect_card(rounds(head), rounds(baseline))
    assert (suspicion.check if suspicion else "no suspicion") == wanted


def test_many_tests_condemn_a_card_sooner():
    tests = frozenset("abcde")
    assert suspect_card(rounds("aF bP aF", tests), rounds("aF aF", tests)).check is None
