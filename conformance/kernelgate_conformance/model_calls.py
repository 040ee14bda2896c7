"""Answers "does this model run right here?" from a report. Imports only the standard library."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kernelgate_conformance.causes import classes_of
from kernelgate_conformance.report import CaseResult, ListedCall

#: Worst first. A call takes the worst of its forward and gradient cases.
STATES = ("wrong", "fallback", "missing", "unjudged", "right")
_PHRASES = {
    "wrong": "wrong",
    "fallback": "fell back to the CPU",
    "missing": "missing",
    "unjudged": "not judged",
    "right": "right",
}


@dataclass
class CallAnswer:
    call: ListedCall
    state: str
    #: The case that decides the state.
    case: CaseResult

    @property
    def phrase(self) -> str:
        known = " (a known failure)" * (self.case.status == "xfailed")
        backward = " in its gradient" * (self.case.kind == "gradient" and self.state != "right")
        return _PHRASES[self.state] + backward + known


def _state(case: CaseResult) -> str:
    if case.status in ("failed", "crashed", "timeout", "xfailed"):
        return "wrong"
    if case.status == "unsupported":
        return "unjudged" if (case.notes or {}).get("oracle") == "none" else "missing"
    return {"fallback": "fallback", "skipped": "unjudged"}.get(case.status, "right")


def call_answers(calls: Sequence[ListedCall], cases: Iterable[CaseResult]) -> list[CallAnswer]:
    """In the order of first use. Variations do not count, since the model does not make them."""
    own: dict[str, list[CaseResult]] = {}
    for case in cases:
        no_gradient = case.kind == "gradient" and _state(case) == "unjudged"
        if is_as_given(case) and not no_gradient:
            own.setdefault(classes_of(case.id).get("args", ""), []).append(case)
    found = []
    for call in calls:
        if call.key in own:
            worst = min(own[call.key], key=lambda case: STATES.index(_state(case)))
            found.append(CallAnswer(call, _state(worst), worst))
    return found


def headline(answers: Sequence[CallAnswer]) -> str:
    counts = Counter(answer.state for answer in answers)
    if counts["right"] == len(answers):
        return f"All {len(answers)} distinct calls run right here."
    parts = ", ".join(f"{counts[state]} {_PHRASES[state]}" for state in STATES if counts[state])
    return f"Of {len(answers)} distinct calls: {parts}."


def to_mention(answers: Sequence[CallAnswer], most: int | None = None) -> list[CallAnswer]:
    """Those that are not right. Where there is no room for all, the worst stay."""
    places = [place for place, answer in enumerate(answers) if answer.state != "right"]
    kept = sorted(places, key=lambda place: STATES.index(answers[place].state))[:most]
    return [answers[place] for place in sorted(kept)]


def is_as_given(case: CaseResult) -> bool:
    return classes_of(case.id).get("vary") == "none"
