"""Starting a repository's pipeline for one commit."""

import re
import secrets
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy.orm import Session

from kernelgate_service.audit.log import record
from kernelgate_service.context import Service
from kernelgate_service.fleet.pools import known_pools
from kernelgate_service.github import sources
from kernelgate_service.pipelines.errors import PipelineError, suggestion
from kernelgate_service.pipelines.loading import load_pipeline
from kernelgate_service.pipelines.patterns import named, selectors
from kernelgate_service.pipelines.planning import Trigger, plan
from kernelgate_service.repositories.mirror import GitError, Mirror, Pinned
from kernelgate_service.repositories.tables import Repository
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.planned import PlannedJob
from kernelgate_service.runs.states import Event
from kernelgate_service.runs.tables import Run

_LOOPBACK = ("127.0.0.1", "::1")


class Refused(Exception):
    """No run was started, for the reason given."""


class Submission(BaseModel):
    model_config = ConfigDict(extra="forbid")

    repository: str = Field(
        max_length=1000,
        description="A configured `owner/name`, or an absolute path on the service's machine.",
    )
    ref: str = Field(
        default="HEAD",
        pattern=r"^[^-+:\s*^~\x00][^:\s*^~\x00]{0,250}$",
        description="A branch, a tag or a whole commit id.",
    )
    jobs: list[str] = Field(
        default=[],
        max_length=1000,
        description="Only these jobs, groups or pools, and their needs.",
    )


def submit(service: Service, submission: Submission, by: str) -> int:
    name, path = _identify(service, submission.repository)
    mirror = service.mirror(name)
    pinned = _fetch(service, name, path, submission.ref)
    sha = pinned.commit
    planned = _plan(service, mirror, sha, submission.jobs)
    run = Run(
        repository=name,
        event=Event.MANUAL,
        branch="" if submission.ref in ("HEAD", sha) else submission.ref,
        title=mirror.git("log", "-1", "--format=%s", sha)[:500],
        author=by,
        sha=sha,
        commit=pinned.commit,
        tree=pinned.tree,
        config_sha=sha,
        trusted=True,
    )
    with service.database.write() as session:
        if service.settings.github is None or not service.settings.repository(name):
            _make_known(service, session, name)
        lifecycle.start_run(session, run, planned)
        record(session, by, "submit", f"run {run.id}", f"{name} at {sha}")
    return run.id


def _identify(service: Service, wanted: str) -> tuple[str, str | None]:
    """The repository's name, and its path if it is not a configured one."""
    for listed in service.settings.repositories:
        if wanted.lower() == listed.name.lower() or wanted == listed.clone_url:
            return listed.name, None
    if wanted.startswith("/") and wanted.isprintable():
        folder = wanted.rstrip("/").rpartition("/")[2].removesuffix(".git")
        return "local/" + (re.sub(r"[^\w.-]", "-", folder) or "repository"), wanted
    names = [listed.name for listed in service.settings.repositories]
    hint = suggestion(wanted, names, "repositories") if names else "none is configured"
    raise Refused(f"{wanted} is neither a configured repository nor a git checkout; {hint}")


def _fetch(service: Service, name: str, path: str | None, ref: str) -> Pinned:
    mirror, landing = service.mirror(name), f"refs/submitted/{secrets.token_hex(8)}"
    try:
        if path:
            mirror.fetch(path, [f"{ref}:{landing}"])
        else:
            sources.fetch(service, name, [f"{ref}:{landing}"])
        sha = mirror.git("rev-parse", "--verify", f"{landing}^{{commit}}")
    except GitError as error:
        raise Refused(f"cannot fetch {ref} from {path or name}: {error}") from None
    pinned = mirror.pin(sha)
    mirror.git("update-ref", "-d", landing)
    return pinned


def _plan(service: Service, mirror: Mirror, sha: str, only: list[str]) -> list[PlannedJob]:
    with service.database.read() as session:
        pools = known_pools(session, service.settings)
    try:
        pipeline = load_pipeline(mirror, sha, pools)
    except PipelineError as error:
        raise Refused(str(error)) from None
    for name in only:
        if not named(name, pipeline.planned):
            hint = suggestion(name, selectors(pipeline.planned), "names")
            raise Refused(f"'{name}' is not a job, group or pool; {hint}")
    planned = plan(pipeline, Trigger(Event.MANUAL, only=only or None))
    if all(job.filtered for job in planned):
        raise Refused("no job of this pipeline runs on a manual event")
    return planned


def _make_known(service: Service, session: Session, name: str) -> None:
    """With no GitHub to ask, results are open only where nobody else can reach the service."""
    session.merge(
        Repository(name=name, private=urlsplit(service.public_url).hostname not in _LOOPBACK)
    )
