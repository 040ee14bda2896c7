"""What a pipeline may say, and its writer probably did not mean."""

import re
from collections.abc import Iterator, Sequence

from kernelgate_service.pipelines import shell
from kernelgate_service.pipelines.errors import Problem
from kernelgate_service.pipelines.filters import may_match_within, path_matcher, path_rules
from kernelgate_service.pipelines.pipeline import Pipeline, PipelineJob

_UNLIMITED_BUILD = re.compile(
    r"\b(make|cmake\s+--build)\b[^\n;&|]*\s(-j|--parallel)(?=\s*$|\s+[^\s\d$\"])", re.M
)


def warnings(pipeline: Pipeline, files: Sequence[str] | None) -> list[Problem]:
    """`files` are the checkout's, where there is one. A submodule's name ends in `/`."""
    found: list[Problem] = []
    for job in pipeline.jobs:
        found += _about_steps(job)
        if files:
            found += _about_paths(job, files)
    return list(dict.fromkeys(found))


def _about_steps(job: PipelineJob) -> Iterator[Problem]:
    before = ""
    for key, items in (("setup", job.block.setup), ("run", job.block.run)):
        for index, item in enumerate(items or ()):
            causes = {
                "`a | b` passes when `a` fails; set `pipefail: true`": (
                    job.block.pipefail is None and "pipefail" not in before and shell.has_pipe(item)
                ),
                "the lines after `a && b` run even if `a` fails; give each command a line": (
                    shell.has_unchecked_list(item)
                ),
                'this starts every compiler at once; give it "$KERNELGATE_CPUS"': (
                    _UNLIMITED_BUILD.search(item)
                ),
            }
            yield from (job.problem(cause, key, index) for cause, found in causes.items() if found)
            before += item
    last = "".join(job.planned.commands[-1:])
    if shell.ignores_failures(last) and not re.search(r"\bexit\b", last):
        cause = "after `set +e` only the last command can fail the job; add `set -e` or an `exit`"
        yield job.problem(cause, "run" if job.block.run else "setup")


def _about_paths(job: PipelineJob, files: Sequence[str]) -> Iterator[Problem]:
    for index, written in enumerate(job.block.paths or ()):
        wanted = [pattern for included, pattern in path_rules([written]) if included]
        submodules = (file for file in files if file.endswith("/"))
        if any(map(path_matcher(wanted), files)):
            continue
        if not any(may_match_within(wanted, folder) for folder in submodules):
            yield job.problem(f"{written[:80]!r} matches no file in this checkout", "paths", index)
