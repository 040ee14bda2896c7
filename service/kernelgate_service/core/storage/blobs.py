"""Files stored by their SHA-256, on disk or in an S3-compatible store."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import IO, Protocol

from kernelgate_service.core.errors import SetupError
from kernelgate_service.core.settings import StorageSettings


class Blobs(Protocol):
    def put(self, sha256: str, source: Path) -> None:
        """Takes `source` over; it may be gone afterwards."""

    def open(self, sha256: str) -> AbstractContextManager[IO[bytes]]:
        """A stream that may not be seekable. Raises FileNotFoundError."""

    def delete(self, sha256: str) -> None: ...

    def listing(self) -> Iterator[str]: ...


def open_blobs(home: Path, settings: StorageSettings) -> Blobs:
    return S3Blobs(settings) if settings.s3_bucket else DiskBlobs(home / "blobs")


def chunks(blobs: Blobs, sha256: str) -> Iterator[bytes]:
    with blobs.open(sha256) as stream:
        while chunk := stream.read(2**20):
            yield chunk


class DiskBlobs:
    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, sha256: str, source: Path) -> None:
        path = self._path(sha256)
        path.parent.mkdir(parents=True, exist_ok=True)
        with source.open("rb") as written:
            os.fsync(written.fileno())
        source.replace(path)

    def open(self, sha256: str) -> AbstractContextManager[IO[bytes]]:
        return self._path(sha256).open("rb")

    def delete(self, sha256: str) -> None:
        self._path(sha256).unlink(missing_ok=True)

    def listing(self) -> Iterator[str]:
        for path in self._root.glob("*/*"):
            yield path.name

    def _path(self, sha256: str) -> Path:
        return self._root / sha256[:2] / sha256


class S3Blobs:
    def __init__(self, settings: StorageSettings) -> None:
        try:
            import boto3
            from boto3.s3.transfer import TransferConfig
            from botocore.config import Config
        except ImportError:
            raise SetupError("storage.s3_bucket needs boto3: install the s3 extra") from None
        self._bucket = settings.s3_bucket
        self._prefix = f"{settings.s3_prefix}blobs/"
        self._transfer = TransferConfig(max_concurrency=2)  # Each part in flight is held in memory.
        self._client = boto3.client(
            "s3",
            endpoint_url=settings.s3_endpoint_url,
            region_name=settings.s3_region,
            aws_access_key_id=settings.s3_access_key,
            aws_secret_access_key=settings.s3_secret_key,
            config=Config(
                s3={"addressing_style": settings.s3_addressing_style},
                # Aliyun OSS, among others, refuses the `aws-chunked` bodies that these bring.
                request_checksum_calculation="when_required",
                response_checksum_validation="when_required",
            ),
        )

    def put(self, sha256: str, source: Path) -> None:
        key = self._prefix + sha256
        self._client.upload_file(str(source), self._bucket, key, Config=self._transfer)

    def open(self, sha256: str) -> AbstractContextManager[IO[bytes]]:
        try:
            answer = self._client.get_object(Bucket=self._bucket, Key=self._prefix + sha256)
        except self._client.exceptions.NoSuchKey:
            raise FileNotFoundError(sha256) from None
        return closing(answer["Body"])

    def delete(self, sha256: str) -> None:
        self._client.delete_object(Bucket=self._bucket, Key=self._prefix + sha256)

    def listing(self) -> Iterator[str]:
        pages = self._client.get_paginator("list_objects_v2")
        for page in pages.paginate(Bucket=self._bucket, Prefix=self._prefix):
            for entry in page.get("Contents", []):
                yield entry["Key"].removeprefix(self._prefix)
