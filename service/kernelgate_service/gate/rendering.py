"""What a run looks like on GitHub: a check for each job, the summary check, the comment."""

import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kernelgate_service.gate import sentences
from kernelgate_service.github import markup
from kernelgate_service.github.outbox import Check
from kernelgate_service.results import reproducing
from kernelgate_service.results.causes import Cause as FailureCause
from kernelgate_service.results.kernels import KernelCoverage
from kernelgate_service.results.queries import CaseDetail
from kernelgate_service.runs import lifecycle, lost_tests, rules
from kernelgate_service.runs.states import UNFINISHED, Cause, State
from kernelgate_service.runs.tables import Job, Run
from kernelgate_service.upstreams.views import described, pins_of
from kernelgate_service.verdicts.prose import counted

SUMMARY = "kernelgate"
JOB_PREFIX = f"{SUMMARY} / "
_FAILURES_IN_COMMENT = 3
_TABLE_ROWS = 100
_CHECK_STATES: dict[str, str] = {
    State.WAITING: "queued",
    State.QUEUED: "queued",
    State.RUNNING: "in_progress",
    State.PASSED: "success",
    State.FAILED: "failure",
    State.ERRORED: "failure",
    State.CANCELLED: "cancelled",
    State.SKIPPED: "skipped",
}
_CONDITION_STATES = {True: "success", False: "failure", None: "queued"}


@dataclass(frozen=True)
class JobDetails:
    """What is known of a finished job beyond its row. Empty for a private job."""

    causes: Sequence[FailureCause] = ()
    verdicts: Mapping[str, int] = field(default_factory=dict)
    tests: Mapping[str, int] = field(default_factory=dict)
    notes: Sequence[str] = ()
    log_tail: str = ""
    kernels: KernelCoverage | None = None  # Over all its shards.


@dataclass(frozen=True)
class Report:
    run: Run
    details: Mapping[str, JobDetails]  # By job name.
    notes: Sequence[str]  # Markdown.
    site: str

    def job_checks(self) -> list[Check]:
        """A job that is filtered out has no check; the summary lists it."""
        shown = [job for job in self.run.jobs if job.cause != Cause.FILTERED]
        checks = {check.name: check for check in map(self._job_check, shown)}
        for condition in self.run.conditions:
            name, text = JOB_PREFIX + condition["name"], condition["text"]
            state = _CONDITION_STATES[condition["met"]]
            checks.setdefault(name, Check(name, state, text, self._listed(text), self._run_url))
        return list(checks.values())

    def summary_check(self) -> Check:
        state = str(lifecycle.conclusion(self.run))
        if state == "pending":
            state = "in_progress" if self.run.state == State.RUNNING else "queued"
        text = markup.document(self._overview())
        return Check(SUMMARY, state, self._headline(), text, self._run_url, is_summary=True)

    def comment(self) -> str:
        parts = [f"**kernelgate**: {self._plain(self._headline(), 300)}", *self._overview()]
        for job in self.run.jobs:
            if job.state in (State.FAILED, State.ERRORED):
                parts += [
                    f"### {markup.code(job.name)}",
                    *self._findings(job, _FAILURES_IN_COMMENT),
                ]
        return markup.document(parts)

    @property
    def _run_url(self) -> str:
        return f"{self.site}/runs/{self.run.id}" if self.site else ""

    def _job_url(self, job: Job) -> str:
        return f"{self.site}/jobs/{job.id}" if self.site else ""

    def _plain(self, sentence: str, limit: int = 1000) -> str:
        return markup.plain(sentence, limit, own_site=self.site)

    def _listed(self, text: str) -> str:
        return "\n".join(f"- {self._plain(line)}" for line in text.split("\n")[:20])

    def _headline(self) -> str:
        run = self.run
        wrong = [job for job in run.jobs if job.required and rules.went_wrong(job)]
        unmet = sorted((c for c in run.conditions if not c["met"]), key=lambda c: c["met"] is None)
        left = sum(job.required and job.state in UNFINISHED for job in run.jobs)
        if run.problem:
            return run.problem.partition("\n")[0]
        if wrong:
            causes = [job for job in wrong if job.state != State.CANCELLED]
            named = ", ".join(f"{job.name} {_outcome(job)}" for job in (causes or wrong)[:10])
            return named if causes else run.cancellation or named
        if unmet and (unmet[0]["met"] is False or not (left or run.hold)):
            return str(unmet[0]["text"]).partition("\n")[0]
        if run.hold or left:
            return run.hold or f"Waiting for {left} required job{'s' * (left > 1)}."
        tally = Counter("excused" if job.excused else _state_word(job) for job in run.jobs)
        base = f" on {run.branch} at {run.base_sha[:7]}" if run.base_sha else ""
        return f"Passed{base}: {', '.join(f'{n} {word}' for word, n in tally.items())}."

    def _overview(self) -> list[str]:
        run = self.run
        link = f"[Run {run.id}]({self._run_url})" if self.site else f"Run {run.id}"
        base = f", merged into {markup.code(run.branch)} at {run.base_sha}" if run.base_sha else ""
        parts = [f"{link} of {run.sha}{base}."]
        parts += _inputs([job for job in run.jobs if not job.private])
        if run.problem:
            parts.append(markup.block(run.problem))
        if run.hold:
            parts.append(self._plain(run.hold))
        if run.jobs:
            parts.append(self._table())
        parts.append(self._kernels())
        told = (c for c in run.conditions if not c["met"] or c["name"] == lost_tests.NAME)
        parts += [self._listed(condition["text"]) for condition in told]
        parts += self.notes
        if run.pr_number and any(map(rules.went_wrong, run.jobs)):
            parts.append("Comment `/re-run all-failed` to try again, or `/help`.")
        return parts

    def _table(self) -> str:
        jobs = sorted(
            self.run.jobs, key=lambda j: (not rules.went_wrong(j), j.cause == Cause.FILTERED)
        )
        rows = ["| Job | Result | |", "|---|---|---|"]
        for job in jobs[:_TABLE_ROWS]:
            name = markup.cell(markup.code(job.name))
            linked = f"[{name}]({self._job_url(job)})" if self.site else name
            rows.append(f"| {linked} | {_outcome(job)} | {self._plain(_detail(job), 120)} |")
        if len(jobs) > _TABLE_ROWS:
            rows.append(f"| and {len(jobs) - _TABLE_ROWS} more | | |")
        return "\n".join(rows)

    def _job_check(self, job: Job) -> Check:
        state = "timed_out" if job.cause == Cause.TIMED_OUT else _CHECK_STATES[job.state]
        if job.excused and job.state == State.FAILED:
            state = "success"
        elif not job.required and state in ("failure", "timed_out"):
            state = "neutral"
        details = self._details(job)
        parts = self._findings(job, len(details.causes))
        if details.kernels:
            parts += [sentences.kernel_summary(details.kernels)]
            parts += sentences.kernel_lists(details.kernels)
        text = markup.document(parts)
        return Check(JOB_PREFIX + job.name, state, self._job_title(job), text, self._job_url(job))

    def _details(self, job: Job) -> JobDetails:
        return self.details.get(job.name, JobDetails())

    def _job_title(self, job: Job) -> str:
        details, outcome = self._details(job), _outcome(job).capitalize()
        if job.state in (State.SKIPPED, State.CANCELLED):
            return _detail(job) or outcome
        if job.state == State.FAILED and details.causes:
            first, more = details.causes[0], sum(details.verdicts.values()) - 1
            others = f" and {more:,} more" if more > 0 else ""
            if first.ops and first.smallest:
                return f"{outcome}: {first.smallest[:300]} ({counted(more + 1, 'case')} in all)"
            if first.ops:
                return f"{outcome}: {first.title}"
            return f"{outcome}: {markup.line(first.title, 90)}{others}: {first.smallest[:300]}"
        tests = ", ".join(f"{n:,} {status}" for status, n in details.tests.items() if n)
        reason = _detail(job) or tests or (self.run.hold if job.state == State.WAITING else "")
        if details.kernels and job.state == State.PASSED:
            said = sentences.added_kernels(details.kernels), sentences.kernel_count(details.kernels)
            reason = " ".join(filter(None, (*said, reason)))
        return f"{outcome}: {reason}" if reason else outcome

    def _findings(self, job: Job, limit: int) -> list[str]:
        details = self._details(job)
        shown = details.causes[:limit]
        parts = [f"**{_outcome(job).capitalize()}.** {self._plain(_detail(job))}".strip()]
        parts += [self._plain(note) for note in details.notes[:20]]
        parts += [] if job.private else _inputs([job])
        parts += [sentences.cause(each, self.site, job.id) for each in shown]
        if (more := sum(details.verdicts.values()) - sum(each.count for each in shown)) > 0:
            counts = ", ".join(f"{n:,} {verdict}" for verdict, n in details.verdicts.items())
            parts.append(f"And {more:,} more; in all, {counts}. {self._job_url(job)}".strip())
        if details.log_tail:
            parts.append(f"The end of the log:\n{markup.block(details.log_tail)}")
        command = job.state == State.FAILED and _command(job, [c.example for c in details.causes])
        if command and not job.private:
            script = markup.block("\n".join(filter(None, (job.plan.setup, command))), 2000)
            if self.site:
                line = markup.block(reproducing.for_job(self.site, job.id))
                parts.append(f"To reproduce it, paste this in a checkout:\n{line}")
            parts.append(f"The job runs:\n{script}")
        return parts

    def _kernels(self) -> str:
        """Once for all the shards of a job."""
        found = {
            job.plan.unsharded_name: self._details(job).kernels
            for job in self.run.jobs
            if self._details(job).kernels
        }
        return "\n".join(
            f"- {markup.code(name)}: {sentences.kernel_summary(kernels)}"
            for name, kernels in list(found.items())[:_TABLE_ROWS]
            if kernels
        )


def _command(job: Job, failures: Sequence[CaseDetail]) -> str | None:
    if job.plan.ctest is None:
        return job.plan.run
    words = ["ctest", "--test-dir", job.plan.ctest.dir, "--output-on-failure"]
    words += ["-C", job.plan.ctest.config] if job.plan.ctest.config else []
    if tests := dict.fromkeys(re.escape(each.name.partition("::")[0]) for each in failures):
        words += ["-R", f"^({'|'.join(tests)})$"]
    return shlex.join(words)


def _inputs(jobs: Sequence[Job]) -> list[str]:
    pins = [pin for pin in pins_of(jobs) if pin.is_pinned]
    lines = [f"- {markup.code(pin.name)}: {markup.code(described(pin))}" for pin in pins]
    return ["\n".join(["Upstream inputs:", *lines])] if lines else []


def _state_word(job: Job) -> str:
    words: dict[str | None, str] = {
        Cause.FILTERED: "not needed",
        Cause.TIMED_OUT: "timed out",
        Cause.BLOCKED: "blocked",
    }
    return words.get(job.cause, job.state)


def _outcome(job: Job) -> str:
    remarks = (
        job.verdict,
        "excused" if job.excused else None,
        None if job.required else "advisory",
        f"attempt {job.attempt}" if job.attempt > 1 else None,
    )
    said = ", ".join(filter(None, remarks))
    return f"{_state_word(job)} ({said})" if said else _state_word(job)


def _detail(job: Job) -> str:
    """A private job's own words stay off GitHub."""
    told_by_us = job.state in (State.SKIPPED, State.CANCELLED)
    return job.detail if told_by_us or not job.private else ""
