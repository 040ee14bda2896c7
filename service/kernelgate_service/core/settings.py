"""`HOME/kernelgate.toml`, section by section."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ByteSize, ConfigDict, Field, field_validator, model_validator

FILE_NAME = "kernelgate.toml"
_GIB = 2**30
# A pool's name becomes part of folder names, Redis keys and Redis key patterns.
POOL_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
# Database 0, since choosing another takes a command that a pool's user does not have.
_REDIS_URL = r"^rediss?://[^/?]+(/0?)?(\?.*)?$"
# A login, `@org/team`, or one of the words `write`, `author` and `anyone`.
Who = list[Annotated[str, Field(pattern=r"^@?[\w.-]+(/[\w.-]+|\[bot\])?$")]]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class GitHubSettings(Section):
    # For GitHub Enterprise Server, https://HOST/api/v3.
    api_url: str = Field(default="https://api.github.com", pattern=r"^https?://[^/\s]+\S*$")
    webhook_secret: str = Field(min_length=1, repr=False)
    token: str | None = Field(default=None, repr=False)
    app_id: int | None = None
    private_key_file: Path | None = None  # Relative to the service's home.
    timeout_seconds: float = Field(default=15, gt=0)
    reconcile_minutes: float = Field(default=5, gt=0)
    # GitHub's secondary limits. An Enterprise Server may have others.
    creations_per_minute: int = Field(default=80, ge=1)
    creations_per_hour: int = Field(default=500, ge=1)

    @model_validator(mode="after")
    def _one_kind_of_credential(self) -> Self:
        if (self.app_id is None) != (self.private_key_file is None):
            raise ValueError("app_id and private_key_file go together")
        if (self.app_id is None) == (self.token is None):
            raise ValueError("give either token, or app_id and private_key_file")
        if self.token is not None and not re.fullmatch("[!-~]+", self.token):
            raise ValueError("token is empty, or has a space or a character that is not ASCII")
        return self

    @property
    def web_url(self) -> str:
        """The site behind `api_url`."""
        address = urlsplit(self.api_url)
        on_its_own_host = not address.path.strip("/")
        host = address.netloc.removeprefix("api.") if on_its_own_host else address.netloc
        return f"{address.scheme}://{host}"


class IndexSettings(Section):
    """A Python package index that pipelines may pin versions from."""

    url: str = Field(pattern=r"^https?://")


class RepositorySettings(Section):
    name: str = Field(pattern=r"^[\w.-]+/[\w.-]+$")
    clone_url: str = Field(min_length=1)
    # Beside those with write access: whose pull requests run at once, and with secrets.
    trusted: Who = Field(default=[])
    # Who may use a command, by its name. "skip-ci" covers the labels too, and "skip-ci: NAME"
    # takes its place for those jobs.
    allow: dict[str, Who] = Field(default={})
    run_drafts: bool = False
    skips_lapse_on_push: bool = False
    # If it is private: the repositories whose jobs may take it as an input.
    shared_with: list[str] = Field(default=[])


class LocalSettings(Section):
    pools: list[Annotated[str, Field(pattern=POOL_NAME)]] = ["cpu"]


class FleetSettings(Section):
    lease_seconds: float = Field(default=60, ge=1)
    overrun_minutes: float = Field(default=60, gt=0)
    no_worker_minutes: float = Field(default=120, gt=0)

    @property
    def heartbeat_seconds(self) -> float:
        # A cancel travels on a heartbeat, so they come sooner than the lease needs.
        return min(self.lease_seconds / 4, 5)

    @property
    def presence_seconds(self) -> float:
        return self.lease_seconds / 4


class BrokerSettings(Section):
    url: str | None = Field(default=None, pattern=_REDIS_URL)
    # The same Redis as workers reach it. Left out, they are given the address in `url`.
    worker_url: str | None = Field(default=None, pattern=_REDIS_URL)


class StorageSettings(Section):
    s3_bucket: str | None = None  # Left out, files are kept in HOME/blobs.
    s3_prefix: str = ""
    s3_endpoint_url: str | None = None
    s3_region: str | None = None
    s3_addressing_style: Literal["auto", "path", "virtual"] = "auto"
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


class QuarantineSettings(Section):
    automatic: bool = True
    after_flakes: int = Field(default=3, ge=1)  # In that many different changes.
    above_rate: float = Field(default=0.02, ge=0, le=1)  # The interval's lower end must pass it.
    release_after: int = Field(default=150, ge=1, le=500)  # Clean runs in a row.
    broken_after: int = Field(default=5, ge=2, le=500)  # Failed runs in a row.
    limit: int = Field(default=25, ge=0)  # For each repository.
    owners: dict[str, str] = {}  # By pool or test name pattern.


class VerdictSettings(Section):
    # `new` and `infrastructure` always block.
    also_block: list[Literal["pre-existing", "flaky"]] = []
    confirmations: int = Field(default=1, ge=0, le=10)
    repeats: int = Field(default=8, ge=3, le=50)
    repeat_minutes: float = Field(default=20, gt=0)
    sample: int = Field(default=50, ge=1, le=5000)
    known_days: float = Field(default=30, gt=0)
    quick_job_minutes: float = Field(default=10, ge=0)
    lost_tests: int = Field(default=3, ge=0)  # How many may stop running without an approval.
    changed_test_minutes: float = Field(default=10, ge=0)
    always_in_full_suite: bool = False
    always_in_company: bool = Field(default=False, json_schema_extra={"deprecated": True})
    infrastructure_retries: int = Field(default=3, ge=0)
    infrastructure_patterns: list[str] = [
        "No space left on device",
        "Disk quota exceeded",
        "has fallen off the bus",
        "(?i)uncorrectable ECC error",
    ]
    bad_card_hours: float = Field(default=12, gt=0)
    bisect: bool = True
    bisect_hours: float = Field(default=8, gt=0)  # For a test that fails only some of the time.
    benchmark_slowdown: float = Field(default=0.1, gt=0)
    quarantine: QuarantineSettings = QuarantineSettings()

    @field_validator("infrastructure_patterns")
    @classmethod
    def _compile(cls, patterns: list[str]) -> list[str]:
        for pattern in patterns:
            try:
                matches_anything = re.search(pattern, "")
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None
            if matches_anything:
                raise ValueError(f"{pattern!r} would match every log")
        return patterns


class VendorSettings(Section):
    name: str = Field(pattern=r"^[\w][\w .-]{0,63}$")
    pools: list[str] = Field(min_length=1)
    members: list[str] = []  # GitHub logins, and teams as "organisation/team".


class AccessSettings(Section):
    admin_token: str | None = None  # Left out, one is made in HOME/admin.token.
    administrators: list[str] = []  # GitHub logins and teams.
    vendors: list[VendorSettings] = []
    client_id: str | None = None  # With the secret, turns on "Sign in with GitHub".
    client_secret: str | None = None
    sign_in_days: float = Field(default=14, gt=0, le=365)

    @model_validator(mode="after")
    def _whole_client(self) -> Self:
        if bool(self.client_id) != bool(self.client_secret):
            raise ValueError("signing in with GitHub needs both client_id and client_secret")
        return self

    @field_validator("vendors")
    @classmethod
    def _one_owner(cls, vendors: list[VendorSettings]) -> list[VendorSettings]:
        names = [vendor.name for vendor in vendors]
        pools = [pool for vendor in vendors for pool in set(vendor.pools)]
        for what, listed in (("vendor", names), ("pool", pools)):
            for name in listed:
                if listed.count(name) > 1:
                    raise ValueError(f"the {what} {name} is listed twice")
        return vendors

    def vendor_of(self, pool: str) -> str:
        """A pool that no vendor lists stands for itself."""
        return next((vendor.name for vendor in self.vendors if pool in vendor.pools), pool)


class WebhookSettings(Section):
    """Where a vendor is told that its jobs broke on a branch."""

    vendor: str  # Its name under `access.vendors`, or a pool that no vendor lists.
    url: str = Field(pattern=r"^https?://[^/\s]+\S*$", repr=False)
    secret: str = Field(min_length=16, repr=False)
    events: list[Literal["schedule", "push"]] = Field(default=["schedule"], min_length=1)


class ServerSettings(Section):
    # The address that people use; checks link to it. Left out, the address that is bound.
    public_url: str | None = Field(default=None, pattern=r"^https?://")


class DatabaseSettings(Section):
    # Left out, SQLite in HOME/kernelgate.db.
    url: str | None = Field(default=None, pattern=r"^(postgres(ql)?(\+psycopg)?://|sqlite:///.)")


class Settings(Section):
    server: ServerSettings = ServerSettings()
    database: DatabaseSettings = DatabaseSettings()
    broker: BrokerSettings = BrokerSettings()
    github: GitHubSettings | None = None
    repositories: list[RepositorySettings] = []
    indexes: dict[str, IndexSettings] = {}
    local: LocalSettings = LocalSettings()
    fleet: FleetSettings = FleetSettings()
    storage: StorageSettings = StorageSettings()
    limits: LimitSettings = LimitSettings()
    retention: RetentionSettings = RetentionSettings()
    verdicts: VerdictSettings = VerdictSettings()
    access: AccessSettings = AccessSettings()
    webhooks: list[WebhookSettings] = []

    @model_validator(mode="after")
    def _webhooks_name_vendors(self) -> Self:
        for webhook in self.webhooks:
            if (owner := self.access.vendor_of(webhook.vendor)) != webhook.vendor:
                raise ValueError(
                    f"a webhook names the pool {webhook.vendor}; name its vendor, {owner}"
                )
        return self

    @field_validator("repositories")
    @classmethod
    def _listed_once(cls, repositories: list[RepositorySettings]) -> list[RepositorySettings]:
        names = [repository.name.lower() for repository in repositories]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"{name} is listed twice")
        return repositories

    def repository(self, name: str) -> RepositorySettings | None:
        """GitHub's names are not case-sensitive."""
        return next((r for r in self.repositories if r.name.lower() == name.lower()), None)
