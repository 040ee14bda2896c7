"""Everything that a worker needs to run an attempt."""

from urllib.parse import urlsplit

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.core.git.mirror import GitError
from kernelgate_service.pipelines.expectations import expectations_files
from kernelgate_service.pipelines.inputs import variable
from kernelgate_service.runs.planned import Input, PlannedJob
from kernelgate_service.runs.states import Event
from kernelgate_service.runs.tables import Attempt, Job, Run, StoredFile
from kernelgate_service.scheduling import refs, steps
from kernelgate_service.upstreams import builds
from kernelgate_service.verdicts import judging
from kernelgate_workers.protocol.messages import (
    Assignment,
    Limits,
    Occasion,
    Outcome,
    Report,
    Upload,
    Upstream,
)
from kernelgate_workers.protocol.settings_files import decode

_MAY_PUBLISH = (Event.PUSH, Event.SCHEDULE, Event.TAG, Event.MANUAL)


class UnreadableInput(Exception):
    outcome: Outcome = "failed"


class ExpiredInput(UnreadableInput):
    outcome = "infrastructure"


def assignment(service: Service, session: Session, attempt: Attempt) -> Assignment:
    job = attempt.job
    run, plan, limits = job.run, job.plan, service.settings.limits
    listed = service.settings.repository(run.repository)
    # A nearer need's file replaces a farther one's at the same path.
    inputs = {
        file.path: Upload.model_validate(file, from_attributes=True)
        for source in reversed(_input_sources(job))
        for file in session.scalars(_artifacts_of([source]))
    }
    setup, commands = steps.scripts(plan)
    assigned = Assignment(
        attempt_id=attempt.id,
        job=job.name,
        pool=job.pool,
        repository=run.repository,
        clone_url=_without_credentials(listed.clone_url) if listed else "",
        commit=run.commit or run.sha,
        refs=refs.of_run(service.mirror(run.repository), run),
        submodules=plan.submodules,
        lfs=plan.lfs,
        setup=setup,
        run=commands,
        steps=plan.step_names,
        conform=plan.conform,
        ctest=plan.ctest,
        publish=plan.publish if run.trusted and run.event in _MAY_PUBLISH else None,
        image=plan.image,
        cards=attempt.cards or [],
        occasion=_occasion(session, run, plan),
        env={**plan.env, **_describing_variables(attempt)},
        secrets=plan.secrets if run.trusted else [],
        timeout_seconds=plan.timeout_minutes * 60,
        heartbeat_seconds=service.settings.fleet.heartbeat_seconds,
        inputs=list(inputs.values()),
        artifacts=plan.artifacts,
        trees=plan.trees,
        reports=_reports(plan),
        caches=plan.caches,
        cache_scopes=cache_scopes(run),
        only_tests=attempt.only_tests,
        excluded_tests=judging.excluded_tests(session, attempt),
        limits=Limits(
            log_bytes=limits.log_size,
            artifact_bytes=limits.artifacts_size,
            report_bytes=limits.reports_size,
            files=limits.files,
        ),
    )
    if plan.conform and plan.conform.expectations:
        _add_expectations(service, run, assigned, plan.conform.expectations)
    for pin in plan.inputs:
        _add_input(service, session, assigned, pin, run.id)
    return assigned


def _occasion(session: Session, run: Run, plan: PlannedJob) -> Occasion:
    """A baseline run gets the secrets of the run that it serves, so that the two compare."""
    if run.parent_id and plan.secrets:
        parent = session.get(Run, run.parent_id)
        run = parent if parent and parent.repository == run.repository else run
    return Occasion(event=run.event, branch=run.branch, tag=run.tag or "")


def _add_input(
    service: Service, session: Session, assigned: Assignment, pin: Input, run_id: int
) -> None:
    assert pin.pinned
    assigned.env[variable(pin.name)] = pin.pinned
    if pin.pulls and assigned.cache_scopes[0].startswith("commit:"):
        assigned.cache_scopes[0] += f" with {pin.pinned}"  # Other baseline runs must not share it.
    if pin.private:
        assigned.confidential.append(pin.name)
    if pin.package:
        assigned.constraints.append(f"{pin.package}=={pin.pinned}")
        if index := service.settings.indexes.get(pin.index or ""):
            assigned.env[f"{variable(pin.name)}_INDEX"] = _without_credentials(index.url)
    elif pin.job:
        files = builds.files_of(session, pin)
        if not files:
            raise ExpiredInput(f"The input {pin.name} ({pin.origin}) has expired; start a new run.")
        for file in files:
            upload = Upload.model_validate(file, from_attributes=True)
            assigned.inputs.append(upload.model_copy(update={"path": f"{pin.path}/{file.path}"}))
    else:
        listed = service.settings.repository(pin.origin)
        url = _without_credentials(listed.clone_url) if listed else ""
        where = pin.model_dump(include={"name", "repository", "path", "private"})
        tags = refs.tags(service.mirror(pin.origin), pin.pinned, run_id)
        assigned.upstreams.append(Upstream(**where, clone_url=url, commit=pin.pinned, refs=tags))


def input_file(session: Session, attempt: Attempt, sha256: str) -> StoredFile | None:
    """Any attempt of a need will do, since the need may have been re-run since the claim."""
    sources = _input_sources(attempt.job)
    jobs = select(Attempt.job_id).where(Attempt.id.in_(sources))
    every_attempt = session.scalars(select(Attempt.id).where(Attempt.job_id.in_(jobs))).all()
    upstream = [pin.attempt_id for pin in attempt.job.plan.inputs if pin.attempt_id]
    return session.scalar(
        _artifacts_of([*every_attempt, *upstream]).where(StoredFile.sha256 == sha256).limit(1)
    )


def _artifacts_of(attempt_ids: list[int]) -> Select[StoredFile]:
    return select(StoredFile).where(
        StoredFile.attempt_id.in_(attempt_ids), StoredFile.kind == "artifact"
    )


def _input_sources(job: Job) -> list[int]:
    """The attempts whose artifacts it gets, nearest first."""
    return [
        need.output_attempt_id
        for need in job.all_needs()
        if need.output_attempt_id and job.gets_files_of(need)
    ]


def cache_scopes(run: Run) -> list[str]:
    """Only code that is on a branch writes that branch's cache; the rest may only read it."""
    branch = f"branch:{run.branch}"
    if run.event in (Event.PUSH, Event.SCHEDULE):
        return [branch]
    if run.event == Event.PULL_REQUEST:
        return [f"pull:{run.pr_number}", branch]
    return [f"commit:{run.commit}" if run.event != Event.MANUAL else "manual", branch]


def _add_expectations(service: Service, run: Run, assigned: Assignment, named: str) -> None:
    mirror, commit = service.mirror(run.repository), run.config_sha or run.base_sha or run.sha
    try:
        if (raw := mirror.read_file(commit, named)) is not None:
            assigned.expectations = decode(raw, errors="replace")
            return
        for path in expectations_files(mirror, commit, named):
            text = decode(mirror.read_file(commit, path) or b"", errors="replace")
            assigned.expectations_folder[path.rpartition("/")[2]] = text
    except GitError as error:
        raise UnreadableInput(f"{named}: {error}") from error


def _describing_variables(attempt: Attempt) -> dict[str, str]:
    run = attempt.job.run
    facts = {
        "REPOSITORY": run.repository,
        "EVENT": run.event,
        "RUN_ID": run.id,
        "JOB": attempt.job.name,
        "POOL": attempt.pool,
        "ATTEMPT": attempt.number,
        "ROUND": attempt.round,
        "SHA": run.sha,
        "BASE_SHA": run.base_sha,
        "BRANCH": run.branch,
        "HEAD_BRANCH": run.head_branch,
        "TAG": run.tag,
        "PR": run.pr_number,
        "TITLE": run.title,
        "AUTHOR": run.author,
    }
    return {f"KERNELGATE_{key}": "" if v is None else str(v) for key, v in facts.items()}


def _reports(plan: PlannedJob) -> list[Report]:
    reports = [Report(kind="junit", pattern=pattern) for pattern in plan.junit]
    if plan.benchmark:
        reports.append(Report(kind="benchmark", pattern=plan.benchmark))
    if plan.coverage:
        reports.append(Report(kind="coverage", pattern=plan.coverage.report))
    return reports


def _without_credentials(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        return url
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
