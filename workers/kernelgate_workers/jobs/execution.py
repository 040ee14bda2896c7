"""Running one attempt on one card, and deciding whose fault a bad end was."""

import logging
import os
from contextlib import ExitStack, closing
from pathlib import Path

from kernelgate_workers import disk, processes
from kernelgate_workers.client import ServiceRejected, ShutOut
from kernelgate_workers.devices.health import Health, Watch
from kernelgate_workers.devices.rack import together
from kernelgate_workers.environment import base_environment, look_up_secrets
from kernelgate_workers.errors import EndedEarly, Infrastructure, JobFailure, LeaseLost
from kernelgate_workers.jobs import git, publishing, results, script, trees
from kernelgate_workers.jobs.caches import Planned
from kernelgate_workers.jobs.checkout import Checkout
from kernelgate_workers.jobs.folder import JobFolder
from kernelgate_workers.jobs.inputs import place_inputs, place_trees
from kernelgate_workers.jobs.kept import Kept
from kernelgate_workers.jobs.lease import STOPPED, Lease
from kernelgate_workers.jobs.log import LogWriter
from kernelgate_workers.jobs.outputs import Outputs, Stamps, stamps
from kernelgate_workers.jobs.results import MAX_MESSAGE, Parcel, Result
from kernelgate_workers.jobs.steps import Steps
from kernelgate_workers.jobs.upstreams import place_upstreams
from kernelgate_workers.machine import Machine
from kernelgate_workers.protocol.messages import Assignment, Finish
from kernelgate_workers.wrappers import Wrapping

log = logging.getLogger(__name__)

_FULL_DISK = "The worker's disk is full."
_TREES = "trees.tar.gz"
_MAX_PATH_BYTES = 4096


def execute(
    machine: Machine,
    health: Health,
    job: Assignment,
    lease: Lease,
    parcel: Parcel,
    afterwards: ExitStack,
) -> Result:
    """`afterwards` gets what is left to do once the result has been delivered."""
    try:
        parcel.create()
        with closing(LogWriter(parcel.log, job.limits.log_bytes)) as writer:
            return _Execution(machine, health, job, lease, parcel, writer, afterwards).run()
    except LeaseLost:
        return results.infrastructure("The lease was lost.")
    except ShutOut:
        raise
    except Exception as error:  # One attempt's trouble must not take the worker down.
        if machine.disk_is_low():
            return results.infrastructure(_FULL_DISK)
        log.exception("attempt %d", job.attempt_id)
        return results.infrastructure(f"The worker failed: {type(error).__name__}: {error}")


class _Execution:
    def __init__(
        self,
        machine: Machine,
        health: Health,
        job: Assignment,
        lease: Lease,
        parcel: Parcel,
        writer: LogWriter,
        afterwards: ExitStack,
    ) -> None:
        self._machine = machine
        self._health = health
        self._healths = [health]  # Of every slot that the job takes.
        self._card = health.card
        self._job = job
        self._lease = lease
        self._parcel = parcel
        self._log = writer
        self._settings = machine.config.for_pool(job.pool)
        self._folder: JobFolder = machine.job_folder(health.card)
        self._steps = Steps(job.steps, self._folder)
        self._mirrors = machine.mirrors / git.folder_name(job.repository)
        self._secrets: dict[str, str] = {}
        self._caches: list[Planned] = []
        self._references: list[Planned] = []
        self._image = job.image or next(iter(self._settings.images), "")
        self._trees: Path | None = None  # Their archive, once it is whole.
        self._trees_made_at: set[str] = set()
        self._started = False
        self._afterwards = afterwards
        self._disk_was_low = False
        self._stale: Stamps = frozenset()

    def run(self) -> Result:
        job, card = self._job, self._health.card
        self._log.say(f"{job.job} at {job.commit[:12]}, on {self._machine.name}/{card.id}")
        with ExitStack() as cards:
            try:
                self._take_cards(cards)
                finish = self._carry_out()
            except EndedEarly as end:
                finish = Finish(outcome=end.outcome, message=str(end)[:MAX_MESSAGE])
                if self._started and end.outcome == "timed_out":
                    finish.failed_step = self._steps.current()
            except ServiceRejected as refusal:
                finish = results.infrastructure(f"The service refused a request: {refusal}").finish
            result = Result(finish=self._blame(finish))
        if self._started and result.finish.outcome in ("passed", "failed", "timed_out"):
            result = self._gather(result.finish)
        # A reference is as good whatever the kernel answered.
        kept = {"passed": self._references + self._caches, "failed": self._references}
        for cache in kept.get(result.finish.outcome, ()):
            self._machine.caches.save(cache, self._log.say)
        result.finish.versions = self._health.versions
        if result.finish.message:
            self._log.say(result.finish.message)
        return result

    def _take_cards(self, held: ExitStack) -> None:
        rack = self._machine.rack
        if self._job.cards:
            self._healths = rack.find(self._health, self._job.cards)
            self._card = together([health.card for health in self._healths])
            self._log.say(f"with the cards {self._card.id}")
        held.enter_context(rack.holding(self._healths, self._lease.check))

    def _carry_out(self) -> Finish:
        job, folder = self._job, self._folder
        if job.image and job.image not in self._settings.images:
            raise Infrastructure(f"This worker does not allow the image {job.image}.")
        stores = publishing.permitted_stores(job, self._settings)
        self._prepare()
        finish = self._run_command()
        if job.trees:
            self._pack_trees(passed=finish.outcome == "passed")
        if finish.outcome == "passed" and job.publish:
            finish.message = publishing.publish(
                job, stores, folder.workspace, self._log.say, self._lease.check
            )[:MAX_MESSAGE]
        return finish

    def _pack_trees(self, passed: bool) -> None:
        """Failed tests may yet be excused, and the jobs that need this one then run."""
        job, archive = self._job, self._parcel.folder / _TREES
        try:
            if passed or job.reports or job.ctest or job.conform:
                trees.pack(job, self._folder.workspace, self._seen_at(), archive, self._watch)
                self._trees = archive
        except JobFailure:
            if passed:
                raise

    def _probe(self, when: str, watch: Watch = lambda: None) -> str:
        for health in self._healths:
            if problem := health.probe(watch):
                return f"Card {health.card.id} failed its probe {when} the job: {problem}"
        return ""

    def _prepare(self) -> None:
        job, folder = self._job, self._folder
        self._lease.check()
        if problem := self._probe("before", self._lease.check):
            raise Infrastructure(problem)
        self._secrets = look_up_secrets(job, self._settings)
        self._log.hide([self._machine.token, *self._secrets.values()])
        for name in sorted(job.secrets - self._secrets.keys()):
            self._log.say(f"the secret {name} is not for this event or branch, so it is not set")
        job.secrets = [*self._secrets]  # They are part of each cache's key.
        folder.create()
        checkout = Checkout(
            job, self._lease, self._mirrors, self._settings, folder.workspace, self._log.say
        )
        # A cached build would look newer than kept sources, though it was made from other ones.
        by_time = any(not path.startswith("~/") for cache in job.caches for path in cache.paths)
        if not (by_time or job.lfs):
            root = self._machine.checkouts / folder.root.name
            checkout.kept = Kept(root, f"{job.repository} {job.pool}", folder.workspace)
        checkout.into(folder.workspace)
        if checkout.kept:
            checkout.kept.seal()
            self._afterwards.callback(checkout.kept.keep)
        place_upstreams(checkout, folder)
        self._trees_made_at = place_trees(self._lease, job, folder)
        place_inputs(self._lease, job.inputs, folder.workspace)
        self._caches = [self._machine.caches.plan(job, cache, folder) for cache in job.caches]
        if job.conform:
            self._references = [self._machine.caches.plan_references(job, folder)]
        for cache in (*self._caches, *self._references):
            self._machine.caches.restore(cache, self._log.say)
        self._stale = stamps(folder.workspace, (report.pattern for report in job.reports))
        variables = {
            "CI": "true",
            "PYTHONUNBUFFERED": "1",
            "KERNELGATE_CPUS": str(self._machine.rack.cpus_of(self._healths)),
            **self._wrapping.passed_on,
            **self._settings.env,
            **job.env,
            **self._secrets,
            **self._wrapping.card_variables,
            "KERNELGATE_WORKER": self._machine.name,
        }
        required_path = min(self._trees_made_at, default="")
        script.write_scripts(job, folder, self._settings, variables, required_path)

    def _run_command(self) -> Finish:
        self._lease.check()
        wrapper = self._wrapping.command
        if not wrapper and trees.uses_trees(self._job):
            wrapper = trees.stable_wrapper(self._folder.root)
        try:
            code = processes.run(
                [*wrapper, *script.START],
                cleanup=self._wrapping.cleanup,
                env=base_environment(self._settings),
                cwd=self._folder.workspace,
                seconds=self._job.timeout_seconds,
                output=self._log.write,
                watch=self._watch,
                holding=self._machine.job_locks,
            )
        finally:
            # The job's own code could remove the mark, which would gain it only a retry.
            mark = self._folder.control / script.STARTED
            self._started = not wrapper or os.path.lexists(mark)
        if not self._started and self._job.conform and code == script.NO_SUITE:
            raise Infrastructure(
                "kernelgate does not start inside the pool's wrapper. Mount {python_folder} there, "
                "or set suite_command."
            )
        if not self._started:
            raise Infrastructure(f"The pool's wrapper exited with {code} before the job began.")
        if code and self._trees_made_at and min(self._trees_made_at) != self._seen_at():
            raise Infrastructure(
                f"Its trees were made at {min(self._trees_made_at)}, and this worker's jobs run at "
                f"{self._seen_at()}. Install bubblewrap on both, or mount both at one path."
            )
        return self._steps.ended(code)

    def _seen_at(self) -> str:
        """The workspace's path inside the wrapper."""
        mark = self._folder.control / script.STARTED
        if not (disk.inside(self._folder.root, mark) and mark.is_file()):
            raise JobFailure("The job removed its control folder.")
        with mark.open("rb") as file:
            return file.read(_MAX_PATH_BYTES).decode(errors="replace").replace("\0", "")

    def _watch(self) -> None:
        self._lease.check()
        if self._log.error:
            raise Infrastructure(f"The worker cannot keep the log: {self._log.error.strerror}.")
        # A compiler removes what it could not finish, so afterwards the disk may look fine.
        self._disk_was_low |= self._machine.disk_is_low()

    @property
    def _wrapping(self) -> Wrapping:
        root, name = self._folder.root, f"kernelgate-{self._parcel.folder.name}"
        return Wrapping(self._settings, self._card, root, self._mirrors, self._image, name)

    def _blame(self, finish: Finish) -> Finish:
        """A failure is the commit's only if the machine is shown to be sound."""
        if finish.outcome not in ("failed", "timed_out"):
            return finish
        if self._disk_was_low or self._machine.disk_is_low():
            excuse = _FULL_DISK
        elif self._lease.stopping.is_set():  # A shutdown may have signalled the job as well.
            excuse = STOPPED
        elif self._started and (problem := self._probe("after")):
            excuse = problem
        else:
            return finish
        return results.infrastructure(excuse).finish

    def _gather(self, finish: Finish) -> Result:
        job, workspace = self._job, self._folder.workspace
        outputs = Outputs(self._parcel, job.limits, [*self._secrets.values()], self._log.say)
        wanted = [(report.kind, workspace, report.pattern) for report in job.reports]
        if job.conform:
            wanted.insert(0, ("conformance", self._folder.control, script.CONFORMANCE_REPORT))
        if job.ctest:
            wanted.insert(0, ("junit", self._folder.control, script.CTEST_REPORT))
        missing = [
            pattern
            for kind, at, pattern in wanted
            if not outputs.gather(kind, at, pattern, self._stale)
        ]
        for pattern in missing:
            self._log.say(f"no report was found at {pattern}")
        if finish.failed_step:
            finish.failed_step.earlier_reports = self._steps.written_earlier(outputs.report_times)
        for pattern in job.artifacts:
            if not outputs.gather("artifact", workspace, pattern):
                self._log.say(f"no artifact was found at {pattern}")
        if self._trees:
            outputs.add_file("artifact", trees.archive_name(job), self._trees)
        if outputs.shortfall:
            finish = results.incomplete(finish, outputs.shortfall)
        finish.missing_reports = [pattern[:MAX_MESSAGE] for pattern in missing[:100]]
        return Result(finish=finish, uploads=[*outputs.uploads.values()])
