"""The keys of a pipeline file. The published JSON Schema is generated from these models."""

from datetime import UTC, datetime
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from kernelgate_service.pipelines.blocks import (
    CTestBlock,
    InputBlock,
    InputName,
    LabelValue,
    Parameter,
    PublishBlock,
)
from kernelgate_service.pipelines.conventions import Conventions
from kernelgate_service.pipelines.errors import nearest
from kernelgate_service.pipelines.values import (
    Block,
    BranchPattern,
    Environment,
    Filter,
    Folder,
    Many,
    Name,
    PathPattern,
    RelativePath,
    Scalar,
    Variable,
    Words,
    not_only_negative,
)

FILE_NAME = ".kernelgate.yml"
TriggerEvent = Literal["pull_request", "merge_group", "push", "schedule", "tag", "manual"]


class ConformBlock(Block):
    """Runs the conformance suite, with the options of `kernelgate conform`."""

    backend: str = Field(pattern=r"^.+:.+$|\$\{\{")
    """FRAMEWORK:DEVICE, such as paddle:xpu."""
    python: str | None = None
    calls: RelativePath | None = None
    """A recording or traced lines in the repository, or "examples", in place of the suite's."""
    ops: Many[str] = Field(default=[])
    dtypes: Many[str] = Field(default=[])
    kinds: Many[str] = Field(default=[])
    variant: Scalar | None = None
    depth: str | None = None
    seed: int | None = Field(default=None, ge=0)
    expectations: RelativePath | None = None
    """Known failures, in a file or a folder. A pull request is judged by its base branch's copy."""
    unjudged_kernels: Literal["warn", "block"] = "warn"
    """What happens to a change that registers a kernel or a dtype which no case here judges."""

    @field_validator("ops", "dtypes", "kinds")
    @classmethod
    def _split_at_commas(cls, names: list[str]) -> list[str]:
        return [part.strip() for name in names for part in name.split(",") if part.strip()]


class CacheBlock(Block):
    key: Words
    paths: Many[str]
    key_files: Many[RelativePath] = Field(default=[])
    """Files whose contents join the key."""


class CoverageBlock(Block):
    report: RelativePath
    """An lcov or Cobertura file."""
    minimum: float = Field(default=80, ge=0, le=100)
    """Percent of the changed lines."""


def _all_or_none(value: object) -> object:
    words = {"true": "*", "recursive": "*", "yes": "*", "false": [], "no": [], "none": []}
    return words.get(value.lower(), value) if isinstance(value, str) else value


_Submodules = Annotated[
    Many[PathPattern],
    BeforeValidator(_all_or_none),
    WithJsonSchema({"type": ["boolean", "string", "array"], "items": {"type": "string"}}),
]


class JobBlock(Block):
    pool: Words
    """The pool of workers that runs it."""
    run: Many[Words] | None = None
    """A shell command, or a list of steps, run in the checkout. One that fails stops the job."""
    conform: ConformBlock | None = None
    ctest: CTestBlock | None = None
    publish: PublishBlock | None = None
    setup: Many[Words] | None = None
    """Steps that run first, in the same shell."""
    pipefail: bool | None = None
    """True makes `a | b` fail when `a` does. Left out, as its file says."""
    inputs: Many[str] = Field(default=[])
    """Names of upstream inputs. It also gets those of the jobs that it needs."""
    submodules: _Submodules | None = None
    """False leaves them all out. Or the paths of those to check out, as in ["!docs/theme"]."""
    lfs: bool = False
    """Fetches Git LFS's files, in place of their pointers."""
    image: Words | None = None
    """One of the images that its pool's workers allow."""
    cards: int = Field(default=1, ge=1, le=64)
    labels: dict[Words, Annotated[Many[LabelValue], Field(min_length=1)]] = Field(default={})
    """What its worker must have. A value may hold *, or be a range such as >=5.0."""
    needs: Many[str] = Field(default=[])
    """Jobs that must pass first. Their artifacts appear at the same paths."""
    group: Name | None = None
    """A further name that commands and skip labels may use."""
    required: bool = True
    """False makes it advisory: it is reported, and never blocks a merge."""
    skippable: bool = True
    private: bool = False
    """Only its vendor's members and administrators see its logs, results and artifacts."""
    timeout_minutes: float = Field(default=60, gt=0, le=7 * 24 * 60)
    env: Environment = Field(default={})
    secrets: Many[Variable] = Field(default=[])
    """Names of the worker's secrets. Untrusted code gets none."""
    caches: Many[CacheBlock] = Field(default=[])

    artifacts: Many[RelativePath] = Field(default=[])
    trees: Many[Folder] = Field(default=[])
    """Folders that the jobs which need it get whole, with their links and modes."""
    junit: Many[RelativePath] = Field(default=[])
    benchmark: RelativePath | None = None
    """The file that `kernelgate bench` writes."""
    coverage: CoverageBlock | None = None
    select: dict[PathPattern, Many[str]] = Field(default={})
    """For a conformance job: the ops that each changed file affects."""

    matrix: dict[Variable, Annotated[Many[Words], Field(min_length=1)]] = Field(default={})
    """One job for each combination. Text anywhere in the job may use ${{ matrix.NAME }}."""
    exclude: Many[dict[str, Scalar]] = Field(default=[])
    """Combinations of the matrix to leave out."""
    shards: int = Field(default=1, ge=1, le=64)

    events: Filter[TriggerEvent] | None = None
    branches: Filter[BranchPattern] | None = None
    """For a pull request, its base branch."""
    paths: Filter[PathPattern] | None = None
    """On a pull request, it runs only if one of these changed."""
    paths_ignore: Annotated[Many[PathPattern], AfterValidator(not_only_negative)] = Field(
        default=[]
    )
    on_request: bool = False
    """On a pull request, it runs only if a marker adds it."""

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        kinds = [key for key in ("run", "conform", "ctest") if getattr(self, key)]
        if not kinds and not self.publish:
            raise ValueError("give it 'run' or 'conform' or 'ctest' or 'publish'")
        if len(kinds) > 1:
            advice = "put the commands under 'setup'" if self.run else "make them two jobs"
            raise ValueError(f"it has both '{kinds[0]}' and '{kinds[1]}'; {advice}")
        if self.publish and (self.conform or self.ctest or self.junit or self.benchmark):
            raise ValueError("a job that publishes has no tests; put them in a job that it needs")
        if self.publish and {"pull_request", "merge_group"}.intersection(self.events or ()):
            raise ValueError("a job that publishes never runs for a pull request")
        if self.select and not self.conform:
            raise ValueError("'select' chooses ops, so it needs 'conform'")
        for pattern in self.select:
            not_only_negative([pattern])
        return self


class Schedule(Block):
    cron: str
    """Minute, hour, day of the month, month, day of the week."""
    timezone: str = "UTC"
    branch: Scalar | None = None
    """Left out, the default branch."""
    jobs: Many[str] | None = None
    """Left out, every job that runs on `schedule`."""

    @field_validator("branch")
    @classmethod
    def _short_name(cls, branch: str) -> str:
        return branch.removeprefix("refs/heads/")

    @field_validator("cron")
    @classmethod
    def _five_fields(cls, cron: str) -> str:
        if len(cron.split()) != 5:
            raise ValueError(f"'{cron}' needs five fields, as in '0 2 * * *'")
        try:
            CronSim(cron, datetime(2000, 1, 1, tzinfo=UTC))
        except CronSimError as error:
            raise ValueError(f"'{cron}': {str(error).lower()}") from None
        return cron

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        try:
            ZoneInfo(zone)
        except (KeyError, ValueError, OSError):
            match = nearest(zone, available_timezones()) or "Asia/Shanghai"
            raise ValueError(f"unknown time zone '{zone}'; write it like '{match}'") from None
        return zone


class VendorFile(Block):
    """A file that the main one includes."""

    model_config = ConfigDict(json_schema_extra={"patternProperties": {"^x-": {}}})

    jobs: dict[Name, JobBlock] = Field(default={})
    env: Environment = Field(default={})
    """For every job of this file."""
    pipefail: bool | None = None
    """For every job of this file. Left out, as the main file says, or else false."""
    inputs: dict[InputName, InputBlock] = Field(default={}, max_length=50)
    schedules: dict[Name, Schedule] = Field(default={})

    @model_validator(mode="before")
    @classmethod
    def _without_anchor_holders(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if not key.startswith("x-")}


class Include(Block):
    file: RelativePath
    pools: Many[str] | None = None
    """The only pools that the file's jobs may use."""


class MainFile(VendorFile):
    """kernelgate's pipeline: the jobs that a repository runs, and its conventions."""

    include: Many[Include] = Field(default=[], max_length=50)
    push_branches: Many[BranchPattern] = Field(default=["main", "master", "develop", "release/*"])
    """Pushes to these, and to the default branch, start a run."""
    push_tags: Many[BranchPattern] = Field(default=[])
    """Pushing one of these tags, such as v*, starts a run."""
    parameters: dict[Variable, Parameter] = Field(default={}, max_length=50)
    conventions: Conventions = Conventions()
