"""`[storage]`, `[limits]` and `[retention]`."""

from pydantic import ByteSize, Field

from kernelgate_service.core.settings.section import Section

_GIB = 2**30


class StorageSettings(Section):
    s3_bucket: str | None = None  # Left out, files are kept in HOME/blobs.
    s3_prefix: str = ""
    s3_endpoint_url: str | None = None
    s3_region: str | None = None
    s3_access_key: str | None = None
    s3_secret_key: str | None = None


class LimitSettings(Section):
    """For one attempt."""

    log_size: ByteSize = Field(default=ByteSize(2 * _GIB), gt=0)
    artifacts_size: ByteSize = Field(default=ByteSize(50 * _GIB), gt=0)
    reports_size: ByteSize = Field(default=ByteSize(_GIB), gt=0)
    files: int = Field(default=100_000, gt=0)


class RetentionSettings(Section):
    pull_request_artifact_days: float = Field(default=14, gt=0)
    branch_artifact_days: float = Field(default=30, gt=0)
    run_days: float = Field(default=90, gt=0)
