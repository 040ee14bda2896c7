"""Whether a description follows the project's template."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from kernelgate_service.pipelines.conventions import Template, TemplateSection
from kernelgate_service.pipelines.errors import nearest
from kernelgate_service.pipelines.filters import branch_matches
from kernelgate_service.pipelines.patterns import folded

_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_FENCE = re.compile(r" {0,3}(```|~~~)")
_BULLET = re.compile(r"^[-*+]\s+(\[x\]\s*)?")
_MAX_ANSWERS = 20


@dataclass
class Findings:
    applies: bool = False
    problems: list[str] = field(default_factory=list)
    approvers: dict[str, Sequence[str]] = field(default_factory=dict)  # By what calls for them.


def check(templates: Sequence[Template], branch: str, description: str) -> Findings:
    findings = Findings()
    text = _COMMENT.sub("", re.sub("\r\n?", "\n", description))
    applying = [t for t in templates if t.branches is None or branch_matches(branch, t.branches)]
    names = {n for t in templates for h, s in t.sections.items() for n in (h, *s.also)}
    sections = _sections(text, {_heading_key(name) for name in names})
    for template in applying:
        findings.applies = True
        for heading, rule in template.sections.items():
            keys = (_heading_key(name) for name in (heading, *rule.also))
            content = next((sections[key] for key in keys if key in sections), None)
            _check_section(heading, rule, content, findings)
        for needed in template.contains:
            if folded(needed) not in folded(text):
                findings.problems.append(f"The description must contain '{needed}'.")
    return findings


def _heading_key(line: str) -> str:
    return folded(line).strip("#*_:? ")


def _sections(text: str, known: Collection[str]) -> dict[str, str]:
    """A section runs to the next known heading, or the next heading of its level or above."""
    sections: dict[str, list[str]] = {}
    lines: list[str] = []
    level, fenced = 0, False
    for line in text.split("\n"):
        fenced ^= bool(_FENCE.match(line))
        start = "" if fenced else line.strip()
        depth = len(start) - len(start.lstrip("#"))
        if start.startswith(("#", "**")) and _heading_key(start) in known:
            lines, level = sections.setdefault(_heading_key(start), []), depth or 6
        elif 0 < depth <= level and start[depth : depth + 1] == " ":
            lines = []
        else:
            lines.append(line)
    return {key: "\n".join(lines).strip() for key, lines in sections.items()}


def _check_section(
    heading: str, rule: TemplateSection, content: str | None, findings: Findings
) -> None:
    choices = f" Choose from: {', '.join(rule.values)}." if rule.values else ""
    answers = _answers(content or "", rule.values or ())
    if content is None:
        findings.problems.append(f"The section '{heading}' is missing.{choices}")
    elif not content or (rule.values and not answers):
        findings.problems.append(f"The section '{heading}' is empty.{choices}")
    elif rule.contains and folded(rule.contains) not in folded(content):
        findings.problems.append(f"The section '{heading}' must contain '{rule.contains}'.")
    elif rule.values:
        if len(answers) > 1 and not rule.multiple:
            findings.problems.append(f"The section '{heading}' takes one answer.{choices}")
        allowed = {folded(value): value for value in rule.values}
        for answer in answers[:_MAX_ANSWERS]:
            value = allowed.get(answer)
            if value is None:
                match = nearest(answer, rule.values)
                hint = f" Did you mean '{match}'?" if match else choices
                findings.problems.append(f"'{answer[:60]}' is not an answer to '{heading}'.{hint}")
            elif value in rule.approvers:
                findings.approvers[f"{heading}: {value}"] = rule.approvers[value]


def _answers(content: str, values: Sequence[str]) -> list[str]:
    """From the first paragraph: separated by commas, or one a line, or ticked in a list."""
    whole = {folded(value) for value in values}
    answers = []
    for line in map(folded, re.split(r"\n\s*\n", content)[0].split("\n")):
        if not re.match(r"[-*+] \[ ?\]", line):
            text = _BULLET.sub("", line)
            parts = [text] if text in whole else re.split("[,、;]", text)
            answers += [part if part in whole else part.strip(" `*[].。") for part in parts]
    return list(dict.fromkeys(filter(None, answers)))
