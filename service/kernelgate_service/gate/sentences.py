"""What a check says of one cause of failure, and of the kernels that were judged."""

from collections.abc import Mapping
from typing import Any

from kernelgate_service.github import markup
from kernelgate_service.results import reproducing
from kernelgate_service.results.causes import Cause
from kernelgate_service.results.kernels import Dtypes, KernelCoverage, named
from kernelgate_service.verdicts.prose import some

_LIST_CHARACTERS = 12_000


def cause(found: Cause, site: str, job_id: int) -> str:
    case = found.example
    verdict = (case.verdict or case.status) + ("" if case.blocks else ", excused")
    lines = [f"{markup.code(found.title)}: **{verdict}**"]
    if found.smallest:
        lines.append(markup.block(found.smallest, 1500))
    facts = [f"Crashed in {markup.code(case.frame)}."] if case.frame else []
    if found.ops:
        sizes = markup.plain("; ".join(map(_size, case.failures or ())))
        facts.append(f"For example {markup.code(case.name)}{': ' * bool(sizes)}{sizes}.")
    if case.framework_defect:
        known = markup.plain(case.framework_defect, 400)
        facts.append(f"**The framework's defect**, since its own CPU does this too. {known}")
    evidence = markup.plain(case.evidence, 400, own_site=site)
    if case.evidence_run_id and site:
        evidence += f" [Run {case.evidence_run_id}]({site}/runs/{case.evidence_run_id})"
    lines += [f"- {fact}" for fact in (*facts, evidence) if fact]
    if found.ops and (line := reproducing.for_case(site, job_id, case) if site else case.reproduce):
        lines += ["", "To reproduce it, paste this in a checkout:", markup.block(line, 6000)]
    return "\n".join(lines)


def _size(failure: Mapping[str, Any]) -> str:
    words = [failure["kind"]]
    if failure.get("wrong") is not None:
        among = f" of {failure['elements']:,}" if failure.get("elements") is not None else ""
        words.append(f"{failure['wrong']:,}{among} elements wrong")
    if failure.get("error_ulps"):
        words.append(f"up to {failure['error_ulps']:.3g} ulps")
    return ", ".join(words + ["expected"] * failure["excused"])


def kernel_count(kernels: KernelCoverage) -> str:
    if kernels.registered is None:
        return "This backend cannot know which of its kernels ran."
    so_far = "" if kernels.complete else " by the shards that have reported"
    return f"{kernels.judged:,} of {kernels.registered:,} registered kernels judged{so_far}."


def added_kernels(kernels: KernelCoverage) -> str:
    names = some(named(kernels.added_unjudged))
    return names and f"It registers kernels that no case judges: {names}."


def kernel_summary(kernels: KernelCoverage) -> str:
    gradients = (
        "" if kernels.gradients else "No gradient kernel was run; add gradient to its kinds."
    )
    added = markup.plain(added_kernels(kernels))
    return " ".join(filter(None, (kernel_count(kernels), added and f"**{added}**", gradients)))


def kernel_lists(kernels: KernelCoverage) -> list[str]:
    lists: dict[str, Dtypes] = {
        "Not judged": kernels.unjudged,
        "Judged, but not in these dtypes": kernels.partly_judged,
    }
    return [
        f"{heading} ({len(found):,}):\n" + markup.block("\n".join(named(found)), _LIST_CHARACTERS)
        for heading, found in lists.items()
        if found
    ]
