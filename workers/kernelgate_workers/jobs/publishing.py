"""Uploading a job's files to S3-compatible stores. The job's own commands never hold the keys.

The store is the record of what was published: each object carries its SHA-256, so a retry on any
worker, after any failure, sends only what is not there yet.
"""

import hashlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from kernelgate_workers import disk
from kernelgate_workers.config import JobSettings, Store
from kernelgate_workers.environment import read_secret
from kernelgate_workers.errors import Infrastructure, JobFailure
from kernelgate_workers.jobs.outputs import matches
from kernelgate_workers.protocol.messages import Assignment, Publish

_MAX_BYTES = 5 * 2**30  # S3's limit for one request.
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\})")


@dataclass(frozen=True)
class _File:
    path: Path
    key: str
    sha256: str


def permitted_stores(job: Assignment, settings: JobSettings) -> dict[str, Store]:
    """Asked before the job's commands run, so that a refusal wastes no build."""
    stores = {}
    for name in job.publish.to if job.publish else ():
        store = settings.stores.get(name)
        if store is None:
            raise Infrastructure(f"This worker has no store named {name}.")
        if not (store.serves(job.repository) and store.allows(job.occasion)):
            on = job.occasion.tag or job.occasion.branch or "a commit"
            why = f"a {job.occasion.event} run of {job.repository} on {on}"
            raise JobFailure(f"The store {name} does not take files from {why}.")
        stores[name] = store
    return stores


def publish(
    job: Assignment,
    stores: Mapping[str, Store],
    workspace: Path,
    say: Callable[[str], None],
    watch: Callable[[], None],
) -> str:
    """Returns a sentence on what was done."""
    try:
        from botocore.exceptions import BotoCoreError, ClientError
    except ImportError:
        raise Infrastructure(
            "Publishing needs boto3 on the worker: install the s3 extra."
        ) from None
    assert job.publish
    files, sent, failures = _files(job.publish, job.env, workspace), 0, []
    for name, store in stores.items():
        try:
            bucket = _Bucket(name, store, job)
            # A name that is taken is found before any file of the set goes up.
            wanted = [(file, *bucket.condition(file)) for file in files]
            for file, condition, news in wanted:
                watch()
                if condition is not None:
                    sent += 1
                    bucket.put(file, condition)
                say(f"{name}: {store.prefix}{file.key} {news}")
        except (BotoCoreError, ClientError) as error:  # The other stores may still work.
            failures.append(f"The store {name} failed: {error}.")
    if failures:
        raise Infrastructure(" ".join(failures))
    there = len(files) * len(stores) - sent
    return f"Published to {', '.join(stores)}: {sent} uploaded, {there} already there."


def _files(wanted: Publish, env: Mapping[str, str], workspace: Path) -> list[_File]:
    prefix, files = _prefix(wanted.prefix, env), dict[str, _File]()
    for pattern in wanted.files:
        found = [
            p for p in matches(workspace, pattern) if disk.inside(workspace, p) and p.is_file()
        ]
        if not found:
            raise JobFailure(f"There is nothing to publish at {pattern}.")
        for path in found:
            if path.stat().st_size > _MAX_BYTES or not path.name.isprintable():
                raise JobFailure(f"{path.name!r} is over 5 GiB, or its name is not plain text.")
            with path.open("rb") as stream:
                sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
            file = _File(path, prefix + path.name, sha256)
            if files.setdefault(file.key, file).sha256 != sha256:
                raise JobFailure(f"Two different files would be published as {file.key}.")
    return list(files.values())


def _prefix(template: str, env: Mapping[str, str]) -> str:
    def value(match: re.Match[str]) -> str:
        if (name := match[1] or match[2]) not in env:
            raise JobFailure(f"The prefix holds ${name}, which is not one of the job's variables.")
        return env[name]

    parts = [part for part in _VARIABLE.sub(value, template).split("/") if part not in ("", ".")]
    if ".." in parts or not "".join(parts).isprintable():
        raise JobFailure(f"The prefix {'/'.join(parts)!r} must stay inside the store's.")
    return "".join(f"{part}/" for part in parts)


class _Bucket:
    def __init__(self, name: str, store: Store, job: Assignment) -> None:
        import boto3
        from botocore.config import Config

        self._name, self._store = name, store
        self._overwrite = bool(job.publish and job.publish.overwrite)
        self._run = int(job.env.get("KERNELGATE_RUN_ID") or 0)
        self._job = quote(f"{job.repository} {job.job}")
        self._client = boto3.Session().client(
            "s3",
            endpoint_url=store.endpoint_url,
            region_name=store.region,
            aws_access_key_id=read_secret(f"{name}.access_key", store.access_key),
            aws_secret_access_key=read_secret(f"{name}.secret_key", store.secret_key),
            config=Config(
                s3={"addressing_style": store.addressing_style},
                retries={"mode": "standard", "total_max_attempts": 2},
                request_checksum_calculation="when_required",  # Many stores lack the newer ones.
            ),
        )

    def condition(self, file: _File) -> tuple[dict[str, str] | None, str]:
        """The condition to upload it under, or None if it need not go; and words for the log."""
        try:
            found = self._client.head_object(**self._place(file))
        except self._client.exceptions.ClientError as error:
            if _status(error) != 404:
                raise
            return {"IfNoneMatch": "*"}, "uploaded"
        about = {key.lower(): value for key, value in found["Metadata"].items()}
        if about.get("sha256") == file.sha256:
            return None, "is already there"
        run = about.get("kernelgate-run", "")
        # A job that builds and then publishes makes other bytes on each attempt.
        if run == str(self._run) and about.get("kernelgate-job") == self._job:
            return None, "is already there, from an earlier attempt of this job"
        if not self._overwrite or run == str(self._run):
            raise JobFailure(
                f"The store {self._name} has another {file.key}. Give the file a new version or "
                "prefix, or set overwrite."
            )
        if run.isdecimal() and int(run) > self._run:
            return None, f"is left as run {run} published it"
        return {"IfMatch": found["ETag"]}, "replaced"

    def put(self, file: _File, condition: dict[str, str]) -> None:
        about = {
            "sha256": file.sha256,
            "kernelgate-run": str(self._run),
            "kernelgate-job": self._job,
        }
        try:
            with file.path.open("rb") as body:
                self._client.put_object(**self._place(file), Body=body, Metadata=about, **condition)
        except self._client.exceptions.ClientError as error:
            if _status(error) == 501 and condition:  # The store has no conditional writes.
                self.put(file, {})
            elif _status(error) not in (409, 412) or self.condition(file)[0] is not None:
                raise

    def _place(self, file: _File) -> dict[str, str]:
        return {"Bucket": self._store.bucket, "Key": self._store.prefix + file.key}


def _status(error: Any) -> int:
    return int(error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0))
