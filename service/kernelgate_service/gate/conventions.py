"""Applying a project's conventions to one pull request: labels, its template and approvals."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kernelgate_service.gate import template
from kernelgate_service.gate.change import Change
from kernelgate_service.gate.permissions import Permissions, described
from kernelgate_service.pipelines.conventions import ApprovalRule, Conventions
from kernelgate_service.pipelines.filters import branch_matches, path_matcher
from kernelgate_service.pipelines.patterns import folded
from kernelgate_service.repositories.tables import PullRequest

TEMPLATE, APPROVAL = "template", "approval"


def labels(conventions: Conventions, title: str, files: Sequence[str]) -> list[str]:
    title = folded(title).replace("【", "[").replace("】", "]")
    return [
        name
        for name, rule in conventions.labels.items()
        if any(folded(text) in title for text in rule.title)
        or any(map(path_matcher(rule.paths), files))
    ]


def approver(pull: PullRequest, who: Sequence[str], permissions: Permissions) -> str | None:
    """Someone of `who`, not the author, whose latest review approves the present head."""
    latest = {pull.reviews[id_]["by"]: pull.reviews[id_] for id_ in sorted(pull.reviews, key=int)}
    approving = (
        by
        for by, review in latest.items()
        if (review["state"], review["commit"]) == ("approved", pull.head)
        and by.lower() != pull.author.lower()
    )
    return next((by for by in approving if permissions.allows(who, by)), None)


def conditions(pull: PullRequest, change: Change, permissions: Permissions) -> list[dict[str, Any]]:
    """For `Run.conditions`. A text has one line for each thing that it has to say."""
    found: list[dict[str, Any]] = []
    findings = template.check(change.conventions.templates, pull.base, pull.body)
    if findings.applies:
        text = "\n".join(findings.problems) or "The description follows the template."
        found.append({"name": TEMPLATE, "met": not findings.problems, "text": text})
    needed = dict(findings.approvers) | dict(_guarded(change.conventions.approvals, pull, change))
    if needed:
        given = {why: approver(pull, who, permissions) for why, who in needed.items()}
        lines = [
            f"{why} was approved by {by}."
            if by
            else f"{why} needs an approving review of this commit from {described(needed[why])}."
            for why, by in sorted(given.items(), key=lambda item: item[1] is not None)
        ]
        met = all(given.values()) or None
        found.append({"name": APPROVAL, "met": met, "text": "\n".join(lines)})
    return found


def _guarded(
    rules: Mapping[str, ApprovalRule], pull: PullRequest, change: Change
) -> Iterator[tuple[str, Sequence[str]]]:
    for name, rule in rules.items():
        applies = rule.branches is None or branch_matches(pull.base, rule.branches)
        if applies and (reason := _reason(rule, change)):
            yield f"{name} ({reason})", rule.approvers


def _reason(rule: ApprovalRule, change: Change) -> str | None:
    """`paths` alone guards any change there; beside other keys it says where they look."""
    inside = path_matcher(["*"] if rule.paths is None else rule.paths)
    files = [path for path in change.files if inside(path)]
    if not files:
        return None
    if rule.adds is None and rule.files is None and rule.lines is None:
        return f"changes {' '.join(files[0].split())}"
    if rule.files is not None and len(files) > rule.files:
        return f"changes {len(files):,} files"
    added = [line for path in files for line in change.added_lines.get(path, {}).values()]
    if rule.lines is not None and len(added) > rule.lines:
        return f"adds {len(added):,} lines"
    return next((f"adds {t}" for t in rule.adds or () if any(t in line for line in added)), None)
