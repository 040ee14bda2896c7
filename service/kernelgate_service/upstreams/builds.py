"""Another pipeline's artifacts: its latest green build, a pull request's, or a given commit's."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Select, and_, select
from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.pipelines.errors import JobUnavailable
from kernelgate_service.pipelines.filters import path_matcher
from kernelgate_service.pipelines.planning import job_with_needs
from kernelgate_service.repositories import sources
from kernelgate_service.repositories.tables import PullRequest
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.planned import Dependency, Input
from kernelgate_service.runs.states import BRANCH_EVENTS, UNFINISHED, Cause, Event, State
from kernelgate_service.runs.tables import Job, Run, StoredFile
from kernelgate_service.upstreams.commits import fetching, is_commit_id
from kernelgate_service.upstreams.errors import Missing, NotAllowed, NotYet
from kernelgate_workers.protocol.messages import TREES

_BUILT = and_(Job.state == State.PASSED, Job.output_attempt_id.is_not(None))


def files_of(session: Session, pin: Input) -> list[StoredFile]:
    stored = select(StoredFile).filter_by(attempt_id=pin.attempt_id, kind="artifact")
    wanted = path_matcher(pin.files or ["*"])
    return [f for f in session.scalars(stored) if wanted(f.path) and not f.path.startswith(TREES)]


def latest_green(service: Service, wanted: Input, ref: str) -> Input:
    ref = ref.removeprefix("refs/heads/").removeprefix("refs/tags/")
    on_ref = (Run.branch == ref) & Run.event.in_(BRANCH_EVENTS)
    on_ref |= (Run.tag == ref) & (Run.event == Event.TAG)
    with service.database.read() as session:
        job = session.scalar(_jobs(wanted, on_ref, Run.state == State.PASSED, _BUILT))
        if job is None:
            raise Missing(f"has no green run on {ref} in which a job named {wanted.job} passed")
        return _taken(session, wanted, job)


def of_pulls(service: Service, wanted: Input, pulls: Sequence[Dependency]) -> Input | None:
    """The build of the one that holds all the others. None if that does not touch the build."""
    with service.database.read() as session:
        for pull in pulls:
            same = Run.event == Event.PULL_REQUEST, Run.pr_number == pull.number
            its = select(Run).where(Run.repository == wanted.repository, Run.sha == pull.head)
            run = session.scalar(its.where(*same).order_by(Run.id.desc()).limit(1))
            held = {(d.repository, d.number) for d in (run and run.depends_on) or ()}
            if all(p is pull or (wanted.repository, p.number) in held for p in pulls):
                numbers = {"pulls": [each.number for each in pulls]}
                return _of_pull(session, wanted.model_copy(update=numbers), pull.number, run)
    raise NotAllowed("can be one pull request's build only; make one of them depend on the others")


def _of_pull(session: Session, wanted: Input, number: int, run: Run | None) -> Input | None:
    job = next((job for job in run.jobs if job.name == wanted.job), None) if run else None
    if job is None:
        raise NotAllowed(f"is not built by #{number}, whose run has no job {wanted.job}")
    if job.cause == Cause.FILTERED:
        return None
    if job.state in UNFINISHED:
        raise NotYet(f"is being built by #{number}, in run {job.run_id}", wanted)
    if job.state != State.PASSED or job.output_attempt_id is None:
        state = "expired" if job.state == State.PASSED else job.state
        raise NotAllowed(f"has no build of #{number}: {wanted.job} {state} in run {job.run_id}")
    return _taken(session, wanted, job)


def lacks(service: Service, green: Input, pull: Dependency) -> bool:
    """Whether a merged pull request has yet to reach the green build."""
    with service.database.read() as session:
        merge = session.get_one(PullRequest, (green.repository, pull.number)).merge_commit
    holds = merge and service.mirror(green.origin).is_ancestor(merge, green.pinned or "")
    return bool(pull.head) and not holds


def at_commit(service: Service, wanted: Input, ref: str, taker: Run) -> Input:
    """The build of `wanted.pinned`. It is made in the upstream's own pipeline if there is none."""
    key = f"build:{wanted.repository}:{wanted.job}:{wanted.pinned}"
    sound = Run.sha == wanted.pinned, Run.event.in_((*BRANCH_EVENTS, Event.TAG)) | (Run.key == key)
    with service.database.read() as session:
        if job := session.scalar(_jobs(wanted, *sound, _BUILT)):
            return _taken(session, wanted, job)
        job = session.scalar(_jobs(wanted, Run.key == key))
        if job and job.state in UNFINISHED:
            raise NotYet(f"is being built at {wanted.short}, in run {job.run_id}", wanted)
        if job and job.state != State.PASSED and not job.run.cancellation:
            raise Missing(f"does not build at {wanted.short}: see run {job.run_id}")
    run_id = _start_build(service, wanted, ref, taker, key)
    raise NotYet(f"is being built at {wanted.short}, in run {run_id}", wanted)


def _start_build(service: Service, wanted: Input, ref: str, taker: Run, key: str) -> int:
    repository, commit = wanted.origin, wanted.pinned or ""
    with fetching(repository):
        branch = sources.default_branch(service, repository) if is_commit_id(ref) else ref
        tip = sources.fetch_branch(service, repository, branch)
    # Anything else may be a stranger's code, and this build gets the upstream's machines.
    if not service.mirror(repository).is_ancestor(commit, tip):
        raise Missing(f"has no build at {wanted.short}, which is not on {branch}")
    try:
        jobs = job_with_needs(service.mirror(repository), commit, wanted.job or "")
    except JobUnavailable as why:
        raise Missing(f"cannot be built at {wanted.short}: {why}") from None
    run = Run(
        key=key,
        repository=repository,
        event=Event.BASELINE,
        branch=branch,
        title=f"{wanted.job} for run {taker.id}",
        parent_id=taker.id,
        sha=commit,
        commit=commit,
        config_sha=commit,
        trusted=True,
        priority=taker.priority,
    )
    with service.database.write() as session:
        for spent in session.scalars(select(Run).filter_by(key=key)):
            spent.key = None
        session.flush()
        return lifecycle.start_run(session, run, jobs).id


def _jobs(wanted: Input, *conditions: ColumnElement[bool]) -> Select[Job]:
    named = Run.repository == wanted.repository, Job.name == wanted.job
    return select(Job).join(Job.run).where(*named, *conditions).order_by(Run.id.desc()).limit(1)


def _taken(session: Session, wanted: Input, job: Job) -> Input:
    made = {"pinned": job.run.commit, "attempt_id": job.output_attempt_id}
    pin = wanted.model_copy(update={**made, "private": wanted.private or job.private})
    if not files_of(session, pin):
        what = f"no artifact at {', '.join(pin.files)}" if pin.files else "no artifacts"
        raise Missing(f"has {what} from {job.name} in run {job.run_id}")
    return pin
