"""The one line that brings a job's failure to a developer's machine."""

import re
import shlex

from kernelgate_service.results.cases import FAILING
from kernelgate_service.results.queries import CaseDetail

# The suite's own line is part of a report, which a pull request's code can write.
_FOCUS = re.compile(r" (--(?:profile|failure|max-ulps|max-wrong)) (\w[\w.+-]{0,30})(?= )", re.ASCII)


def for_job(site: str, job_id: int) -> str:
    return shlex.join(["kernelgate", "repro", "--run", "--job", f"{site}/jobs/{job_id}"])


def for_case(site: str, job_id: int, case: CaseDetail) -> str | None:
    """None where running it would show nothing, as for a case that fell back to the CPU."""
    focus = dict(_FOCUS.findall(case.reproduce or ""))
    if needed_relaxing(case):
        focus = {"--profile": "strict"}
    elif not (case.reproduce or case.status in FAILING or (case.verdict and not case.op)):
        return None
    words = [word for option in focus.items() for word in option]
    words += ["--"] * case.name.startswith("-")
    return (
        None
        if case.status == "absent"
        else (f"{for_job(site, job_id)} {shlex.join([*words, case.name])}")
    )


def needed_relaxing(case: CaseDetail) -> bool:
    return bool(case.relaxed) and not case.reproduce
