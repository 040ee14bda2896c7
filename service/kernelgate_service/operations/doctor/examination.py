"""Checking a home from the configuration outward. It changes nothing on GitHub."""

import hashlib
import re
import secrets
import tempfile
from collections.abc import Iterator
from pathlib import Path

import redis
from sqlalchemy import select

from kernelgate_service.context import Service
from kernelgate_service.core import clock
from kernelgate_service.core.errors import SetupError
from kernelgate_service.core.git.mirror import GitError
from kernelgate_service.core.settings import FILE_NAME
from kernelgate_service.core.storage import blobs
from kernelgate_service.operations.configuration import load_settings
from kernelgate_service.operations.doctor import github
from kernelgate_service.operations.doctor.finding import Finding
from kernelgate_service.operations.hosting.opening import opened
from kernelgate_service.operations.stalls import WAITS
from kernelgate_service.pipelines.errors import PipelineError
from kernelgate_service.repositories import sources
from kernelgate_service.runs.fleet.pools import known_pools
from kernelgate_service.runs.fleet.tables import Worker
from kernelgate_service.runs.fleet.workers import usable_devices
from kernelgate_workers.protocol.git_version import UnusableGit, git_version


def examine(home: Path) -> Iterator[Finding]:
    path = home / FILE_NAME
    try:
        if not home.is_dir():
            raise SetupError(f"there is no {home}; `kernelgate init` makes it")
        settings = load_settings(home)
    except SetupError as error:
        yield Finding("problem", "configuration", str(error))
        return
    if settings.github and path.exists() and path.stat().st_mode & 0o077:
        yield Finding("warning", "configuration", f"others can read its secrets: chmod 600 {path}")
    else:
        yield Finding("ok", "configuration", str(path) if path.exists() else "the defaults")
    try:
        yield Finding("ok", "git", git_version())
    except UnusableGit as error:
        yield Finding("problem", "git", str(error))
        return
    try:
        with opened(home, migrate=settings.database.url is None, settings=settings) as service:
            yield Finding("ok", "database", str(service.database.engine.url))
            yield _broker(service)
            if service.settings.storage.s3_bucket:
                yield _storage(service)
            yield from _pools(service)
            yield from _stalls(service)
            yield from github.examine(service)
            for repository in settings.repositories:
                yield from _repository(service, repository.name)
    except SetupError as error:
        yield Finding("problem", "database", str(error))


def _broker(service: Service) -> Finding:
    url = service.settings.broker.url
    if url is None:
        return Finding("ok", "broker", f"embedded, in {service.home / 'broker'}")
    try:
        with redis.Redis.from_url(url, socket_timeout=5, socket_connect_timeout=5) as client:
            client.ping()
            client.acl_users()  # The service gives each pool a user of its own.
    except redis.RedisError as error:
        return Finding("problem", "broker", f"Redis must answer and allow ACL commands: {error}")
    return Finding("ok", "broker", "Redis answers")


def _storage(service: Service) -> Finding:
    """Stores a small file, reads it back and deletes it."""
    content = secrets.token_bytes(32)
    sha256 = hashlib.sha256(content).hexdigest()
    try:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, sha256).write_bytes(content)
            service.blobs.put(sha256, Path(folder, sha256))
        whole = b"".join(blobs.chunks(service.blobs, sha256)) == content
        service.blobs.delete(sha256)
    except Exception as error:  # boto3 and its two libraries share no base class.
        hint = '; set s3_addressing_style = "virtual"' if "virtual hosted" in str(error) else ""
        return Finding("problem", "storage", f"{error}{hint}")
    if not whole:
        return Finding("problem", "storage", "a file came back with other bytes")
    return Finding("ok", "storage", f"{service.settings.storage.s3_bucket} keeps files")


def _stalls(service: Service) -> Iterator[Finding]:
    with service.database.read() as session:
        waited = [(wait, wait.seconds(session)) for wait in WAITS.values()]
    for wait, seconds in waited:
        if seconds > wait.too_long.total_seconds():
            text = f"{wait.what} has waited {seconds / 60:,.0f} minutes; {wait.advice}"
            yield Finding("warning", "waiting", text)


def _pools(service: Service) -> Iterator[Finding]:
    with service.database.read() as session:
        pools, cards = known_pools(session, service.settings), usable_devices(session)
        live = session.scalars(select(Worker).where(Worker.live_until > clock.now())).all()
    for pool in sorted(pools):
        subject, local = f"pool {pool}", pool in service.settings.local.pools
        if cards[pool]:
            yield Finding("ok", subject, f"usable cards: {len(cards[pool])}")
        else:
            remedy = "`kernelgate up` starts one" if local else "its jobs will wait"
            yield Finding("warning", subject, f"no live worker with a healthy card; {remedy}")
        serving = [worker for worker in live if pool in worker.pools]
        exposed = sorted(worker.name for worker in serving if not worker.sandboxed)
        if exposed or (local and not serving):
            risk = "the service's home" if local else "the worker's token file"
            text = (
                f"jobs run with no sandbox on {', '.join(exposed) or 'local workers'}, so unless "
                f"they run as another user they can read {risk}; give the worker a wrapper"
            )
            yield Finding("warning", subject, text)


def _repository(service: Service, name: str) -> Iterator[Finding]:
    try:
        branch = sources.ask_default_branch(service, name)
        tip = sources.fetch_branch(service, name, branch)
        yield Finding("ok", name, f"git fetches {branch}, at {tip[:7]}")
        pipeline = sources.pipeline_at(service, name, tip)
    except GitError as error:
        complaint = re.sub(r"://[^/@\s]+@", "://", str(error).partition("\n")[0])
        yield Finding("problem", name, f"git cannot fetch clone_url: {complaint}")
    except PipelineError as error:
        yield Finding("problem", name, str(error))
    else:
        yield Finding("ok", name, f"jobs in its pipeline: {len(pipeline.jobs)}")
