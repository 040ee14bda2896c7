"""The routes and JSON messages between a worker and the service.

Every request carries `Authorization: Bearer WORKER_TOKEN`, and those under `attempts/` carry the
lease header too. Every request may be repeated safely.

    POST presence                 Presence -> Orders
    POST claim                    Claim -> Assignment, or 204
    POST attempts/ID/heartbeat    -> HeartbeatReply
    POST attempts/ID/source       SourceRequest -> a thin git pack that completes the commit
    POST attempts/ID/upstreams/NAME  SourceRequest -> the same, for one of `Assignment.upstreams`
    GET  attempts/ID/inputs/SHA   -> the bytes of one of `Assignment.inputs`
    PUT  attempts/ID/log?offset=N bytes -> LogReply
    PUT  attempts/ID/files?...    Upload as the query, bytes as the body -> 204
    POST attempts/ID/finish       Finish -> 204

401: an unknown or revoked token. 403: another pool's work. 409: the lease is lost, so stop and
drop the work. 413: past a limit; `detail` says which. 5xx: try again.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

PREFIX = "/worker/v1"
LEASE_HEADER = "X-Kernelgate-Lease"
MAX_LOG_CHUNK_BYTES = 4 * 2**20
MAX_CLAIM_WAIT_SECONDS = 30
ANY_POOL = "*"
TREES = ".kernelgate-trees/"  # An artifact under this is an archive of a job's `trees`.
STEP_MARK = "step"  # In the job's control folder. Each of several steps writes its number there.
MOST_NAMED = 1000

Name = Annotated[str, Field(min_length=1, max_length=100, pattern=r"^[^\x00-\x1f]+$")]
FileName = Annotated[str, Field(pattern=r"^[^/\x00]+\.ya?ml$")]
Text = Annotated[str, Field(max_length=2000)]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Commit = Annotated[str, Field(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$")]
RefName = Annotated[str, Field(pattern=r"^refs/[^\x00-\x20]+$")]
Refs = dict[RefName, Commit]
Versions = Annotated[dict[Name, Text], Field(max_length=50)]

ReportKind = Literal["junit", "conformance", "benchmark", "coverage"]
FileKind = Literal["artifact"] | ReportKind
# `infrastructure` is what the worker itself saw go wrong: a bad card, a full disk, its own stop.
Outcome = Literal["passed", "failed", "timed_out", "cancelled", "infrastructure"]


class Device(BaseModel):
    """One card, or one CPU slot. It runs one job at a time."""

    id: Name
    model: Text = ""
    healthy: bool = True
    problem: Text = ""


class Offer(BaseModel):
    """What jobs may ask of a worker, beside its cards' models and its versions."""

    labels: Versions = {}
    images: dict[Name, Annotated[list[Text], Field(max_length=200)]] = Field(
        default={}, max_length=100
    )  # By pool, or under `ANY_POOL` for the rest.


class Presence(BaseModel):
    """Sent at start, every `Orders.presence_seconds`, and when a card's health changes."""

    worker: Name
    pools: list[Name] = Field(default=[], max_length=100)  # Empty: all of the token's.
    devices: list[Device] = Field(max_length=256)
    versions: Versions = {}
    sandboxed: bool = False
    leaving: bool = False
    # A worker that sends none gets no job with upstreams, an image, trees, CTest or publishing.
    offer: Offer | None = None


class BrokerAccess(BaseModel):
    """Where a pool is notified: `filesystem:///FOLDER`, `redis://…` or `rediss://…`."""

    url: str


class Orders(BaseModel):
    pools: list[str]
    brokers: dict[str, BrokerAccess]  # By pool. A pool without one waits on the claim route.
    presence_seconds: float
    draining: bool


class Claim(BaseModel):
    worker: Name
    device: Name
    # Chosen by the worker and unguessable. Repeating a claim whose answer was lost, with the same
    # lease, returns the same assignment.
    lease: str = Field(pattern=r"^[0-9A-Za-z_-]{32,100}$")
    wait_seconds: float = Field(default=0, ge=0, le=MAX_CLAIM_WAIT_SECONDS)


class Conform(BaseModel):
    backend: str
    python: str | None = None
    calls: str | None = None
    ops: list[str] = []
    dtypes: list[str] = []
    kinds: list[str] = []
    variant: str | None = None
    depth: str | None = None
    seed: int | None = None
    shard: str | None = None
    expectations: str | None = None  # A path in the repository.


class CTest(BaseModel):
    dir: str = "build"
    include: str | None = None
    exclude: str | None = None
    labels: str | None = None
    exclude_labels: str | None = None
    config: str | None = None
    parallel: int = 1
    test_timeout_seconds: float | None = None


class Publish(BaseModel):
    files: list[str]
    to: list[str]  # Names of the worker's stores.
    prefix: str = ""  # It may hold the job's variables, as $NAME.
    overwrite: bool = False


class Upstream(BaseModel):
    """Another repository's commit, to be checked out at `path` in the workspace."""

    name: str
    repository: str
    clone_url: str
    commit: Commit
    refs: Refs = {}
    path: str
    private: bool = False  # Its objects may not stay on the worker.


class Occasion(BaseModel):
    """Why a job runs, which decides the secrets and stores that it may use."""

    event: str = ""
    branch: str = ""  # For a pull request, its base.
    tag: str = ""


class Cache(BaseModel):
    key: str
    paths: list[str]
    key_files: list[str] = []  # Their contents join the key.


class Report(BaseModel):
    kind: ReportKind
    pattern: str


class Upload(BaseModel):
    """A file in a job's workspace. A symlink has `link` and no bytes."""

    kind: FileKind
    path: str = Field(min_length=1, max_length=1000)
    sha256: Sha256
    executable: bool = False
    link: str | None = Field(default=None, max_length=1000)


class Limits(BaseModel):
    log_bytes: int
    artifact_bytes: int  # All of an attempt's artifacts together.
    report_bytes: int  # All of its reports together.
    files: int


class Assignment(BaseModel):
    attempt_id: int
    job: str
    pool: str
    repository: str
    clone_url: str  # Without credentials; for relative submodule addresses, and Git LFS.
    commit: Commit
    refs: Refs = {}  # The tags in the commit's history, and the branch that it is on or is for.
    submodules: list[str] | None = (
        None  # As in `.gitignore`, and the last match decides. None: all.
    )
    lfs: bool = False
    setup: str | None = None  # Runs first, in the same shell as `run` or `conform`.
    run: str | None = None
    steps: list[str] = []  # The names of the steps that those hold, the suite or CTest included.
    conform: Conform | None = None
    ctest: CTest | None = None
    publish: Publish | None = None  # Done by the worker itself, once the commands have passed.
    image: str | None = None
    cards: list[str] = []  # Every slot that it gets, where the claimant's alone is too few.
    occasion: Occasion = Occasion()
    upstreams: list[Upstream] = []
    constraints: list[str] = []  # Pinned packages, as pip reads them.
    confidential: list[str] = []  # Its private inputs, by name.
    # The trusted text of `conform.expectations`. The checkout's own file may only tighten it.
    expectations: str | None = None
    expectations_folder: dict[FileName, str] = {}  # The same by file, where it names a folder.
    env: dict[str, str] = {}
    secrets: list[str] = []  # Names to look up on the worker. Empty for untrusted code.
    timeout_seconds: float
    heartbeat_seconds: float
    inputs: list[Upload] = []
    artifacts: list[str] = []
    trees: list[str] = []  # Folders to keep whole.
    reports: list[Report] = []
    caches: list[Cache] = []
    cache_scopes: list[str] = []  # Restore from the first that has the key; save to the first only.
    only_tests: list[str] | None = None
    excluded_tests: list[str] = []
    limits: Limits


class HeartbeatReply(BaseModel):
    cancel: bool


class SourceRequest(BaseModel):
    have: list[Commit] = Field(default=[], max_length=200)
    tags: bool = False  # The objects of the assignment's tags too.


class LogReply(BaseModel):
    size: int  # Send from here next.
    full: bool  # The limit is reached; send no more.
    cancel: bool | None = None  # As a heartbeat's. Where it is given, this counted as one.


class FailedStep(BaseModel):
    """Where a job's commands failed or timed out."""

    number: int = Field(ge=1)  # Counted through `setup`, and then `run`, the suite or CTest.
    name: Text
    not_run: int = Field(ge=0)  # How many steps came after it.
    # The test reports that earlier steps wrote. Their failures do not account for this step's.
    earlier_reports: list[Text] = Field(default=[], max_length=MOST_NAMED)


class Finish(BaseModel):
    outcome: Outcome
    exit_code: int | None = None
    message: Text = ""
    versions: Versions = {}
    missing_reports: list[Text] = Field(default=[], max_length=100)
    failed_step: FailedStep | None = None  # An older worker sends none.
