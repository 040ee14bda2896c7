"""A worker's optional configuration file."""

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from kernelgate_workers.errors import WorkerError
from kernelgate_workers.protocol.messages import ANY_POOL, Name, Occasion, Offer, Text
from kernelgate_workers.protocol.settings_files import Unreadable, explained, read_text, read_toml

VARIABLE_NAME = r"^[A-Za-z_][A-Za-z0-9_]*$"
PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")
_PLACEHOLDERS = (
    "folder",
    "workspace",
    "mirrors",
    "device",
    "card",
    "name",
    "uid",
    "gid",
    "python_prefix",
    "python_folder",
    "image",
)


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context or ".", path.expanduser()).absolute()


def _known_placeholders(word: str) -> str:
    for name in PLACEHOLDER.findall(word):
        if name not in _PLACEHOLDERS:
            raise ValueError(f"{{{name}}} is not one of {', '.join(_PLACEHOLDERS)}")
    return word


File = Annotated[Path, AfterValidator(_beside_the_file)]
Variable = Annotated[str, Field(pattern=VARIABLE_NAME)]
Event = Literal["pull_request", "merge_group", "push", "schedule", "tag", "manual"]
Template = list[Annotated[str, AfterValidator(_known_placeholders)]]
CardId = Annotated[str, Field(pattern=r"^[\w:.-]{1,45}$", coerce_numbers_to_str=True)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Source(Section):
    """Where a secret's value is kept."""

    file: File | None = None
    env: Variable | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.file is None) == (self.env is None):
            raise ValueError("give either file or env")
        return self


class Limited(Section):
    """Which jobs may use something. A key that is left out sets no limit."""

    repositories: list[str] | None = None
    events: list[Event] | None = None
    branches: list[str] | None = None
    tags: list[str] | None = None

    def serves(self, repository: str) -> bool:
        return self.repositories is None or repository.lower() in map(str.lower, self.repositories)

    def allows(self, occasion: Occasion) -> bool:
        if self.events is not None and occasion.event not in self.events:
            return False
        if self.branches is None and self.tags is None:
            return True
        if occasion.tag:
            return any(fnmatchcase(occasion.tag, pattern) for pattern in self.tags or ())
        # A pull request names its base branch, though its code is not on it.
        on_it = self.events is not None or occasion.event in ("push", "schedule", "manual")
        named = any(fnmatchcase(occasion.branch, pattern) for pattern in self.branches or ())
        return on_it and named and bool(occasion.branch)


class Secret(Source, Limited):
    pass


class Store(Limited):
    """An S3-compatible bucket that jobs may publish to."""

    bucket: str = Field(min_length=1)
    prefix: str = ""
    endpoint_url: str | None = Field(default=None, pattern=r"^https?://")
    region: str | None = None
    addressing_style: Literal["auto", "path", "virtual"] = "auto"
    access_key: Source
    secret_key: Source


class JobSettings(Section):
    """At the top of the file for every pool, or under `[pools.NAME]` for one."""

    wrapper: Template = []
    wrapper_cleanup: Template = []
    renumber_cards: bool = False  # Inside the wrapper, a job's cards count from 0.
    images: list[Text] = Field(default=[], max_length=200)  # The first is the default.
    suite_command: list[str] = []
    pass_env: list[str] = []
    env: dict[Variable, Annotated[str, Field(coerce_numbers_to_str=True)]] = {}
    secrets: dict[Variable, Secret] = {}
    stores: dict[str, Store] = {}
    submodule_urls: list[str] = ["https://"]
    git_config: File | None = None


class DeviceSettings(Section):
    discover: Literal["auto", "xpu-smi", "xpu_smi", "mx-smi", "nvidia-smi", "macos", "none"] = (
        "auto"
    )
    ids: list[CardId] = Field(default=[], max_length=256)
    model: str = Field(default="", max_length=200)
    variable: Variable | None = None
    cards_per_job: int = Field(default=1, ge=1, le=16)
    cpu_slots: int = Field(default=1, ge=1, le=256)


class ProbeSettings(Section):
    backend: str | None = Field(default=None, pattern=r"^(paddle|torch|jax|mlx):\S+$")
    python: str | None = None
    command: list[str] = []
    in_wrapper: bool | str = False  # True, or the pool whose wrapper it is.
    timeout_seconds: float = Field(default=120, gt=0)
    retry_seconds: float = Field(default=30, gt=0)


class Config(JobSettings):
    use_broker: bool = True
    min_free_mb: int = Field(default=256, ge=1)
    cache_mb: int = Field(default=20_000, ge=0)
    devices: DeviceSettings = DeviceSettings()
    probe: ProbeSettings = ProbeSettings()
    versions: dict[Variable, Annotated[list[str], Field(min_length=1)]] = Field(
        default={}, max_length=20
    )
    labels: dict[Name, Annotated[Text, Field(coerce_numbers_to_str=True)]] = Field(
        default={}, max_length=50
    )
    pools: dict[str, JobSettings] = {}

    @model_validator(mode="after")
    def _images_reach_a_wrapper(self) -> Self:
        for pool in ("", *self.pools):
            settings, place = self.for_pool(pool), pool and f"pools.{pool}: "
            used = any("image" in PLACEHOLDER.findall(word) for word in settings.wrapper)
            if settings.images and not used and (pool or not self.pools):
                raise ValueError(f"{place}images need a wrapper that holds {{image}}")
            if used and not settings.images and (pool or not self.pools):
                raise ValueError(f"{place}the wrapper holds {{image}}, so list the images")
        return self

    @model_validator(mode="after")
    def _the_probe_has_its_wrapper(self) -> Self:
        pool = self.probe.in_wrapper
        if isinstance(pool, str) and pool not in self.pools:
            raise ValueError(
                f"probe.in_wrapper is true, false or a pool: there is no [pools.{pool}]"
            )
        if pool and not self.for_probe().wrapper:
            raise ValueError("probe.in_wrapper needs a wrapper, or the name of a pool that has one")
        return self

    def for_probe(self) -> JobSettings:
        pool = self.probe.in_wrapper
        return self.for_pool(pool if isinstance(pool, str) else "")

    def offer(self) -> Offer:
        images = {pool: self.for_pool(pool).images for pool in (ANY_POOL, *self.pools)}
        return Offer(labels=self.labels, images=images)

    def for_pool(self, pool: str) -> JobSettings:
        own = self.pools.get(pool, JobSettings())
        changed = {key: getattr(own, key) for key in own.model_fields_set}
        changed.update(
            env=self.env | own.env,
            secrets=self.secrets | own.secrets,
            stores=self.stores | own.stores,
        )
        return self.model_copy(update=changed)


def load_config(path: Path) -> Config:
    try:
        return Config.model_validate(read_toml(path), context=path.parent)
    except Unreadable as error:
        raise WorkerError(str(error)) from None
    except ValidationError as error:
        raise WorkerError(explained(path, error, Config)) from None


def read_token(path: Path) -> str:
    try:
        token = read_text(path).strip()
    except Unreadable as error:
        raise WorkerError(str(error)) from None
    if not re.fullmatch(r"[!-~]+", token):
        raise WorkerError(f"{path} must hold one line: the token from `kernelgate token create`")
    return token
