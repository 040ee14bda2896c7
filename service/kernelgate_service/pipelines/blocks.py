"""The keys for upstream inputs, parameters, CTest and publishing."""

import re
from typing import Annotated, Self

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from pydantic import AfterValidator, Field, field_validator, model_validator

from kernelgate_service.pipelines.values import (
    Block,
    Folder,
    Many,
    PathPattern,
    RelativePath,
    Scalar,
    Words,
    matching,
)

RANGE_SIGNS = ("<", ">", "=", "!", "~")
InputName = Annotated[
    str, AfterValidator(matching(r"[A-Za-z][A-Za-z0-9_-]{0,59}", "use letters, digits, _ and -"))
]
Ref = Annotated[
    Scalar, AfterValidator(matching(r"(?!-)[^\x00-\x20~^:?*\[\\]{1,250}", "name one branch or tag"))
]
_RepositoryName = Annotated[str, AfterValidator(matching(r"[\w.-]+/[\w.-]+", "write owner/name"))]
_PackageName = Annotated[
    str,
    AfterValidator(
        matching(r"[A-Za-z0-9][A-Za-z0-9._-]*", "give the name alone, and the rest under 'version'")
    ),
]


def version_range(text: str) -> str:
    """A bare version means that one, as `==` does."""
    text = text.strip()
    try:
        return str(SpecifierSet(f"=={text}" if re.match(r"\d", text) else text))
    except InvalidSpecifier:
        raise ValueError(f"{text[:80]!r} is not a version, or a range such as '>=3.2,<4'") from None


def _label_value(text: str) -> str:
    return version_range(text) if text.startswith(RANGE_SIGNS) and "${{" not in text else text


LabelValue = Annotated[Words, AfterValidator(_label_value)]


class InputBlock(Block):
    """Something from upstream, which each run pins."""

    repository: _RepositoryName | None = None
    """One that the service's configuration lists."""
    ref: Ref | None = None
    """A branch, a tag or a whole commit id. Left out, the default branch."""
    job: Words | None = None
    """Takes this job's artifacts from the branch's latest green run, in place of the source."""
    files: Many[PathPattern] = Field(default=[])
    """Only these of the job's artifacts."""
    path: Folder | None = None
    """Where it appears in the checkout. Left out, upstream/NAME."""

    package: _PackageName | None = None
    index: Words | None = None
    """One of the service's [indexes]."""
    version: Annotated[Scalar, AfterValidator(version_range)] = ""
    """The versions that will do, such as >=3.2,<4. The newest is pinned."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.repository) == bool(self.package):
            raise ValueError("give it either 'repository' or 'package'")
        others = ("ref", "job", "files", "path") if self.package else ("index", "version")
        for key in (key for key in others if getattr(self, key)):
            raise ValueError(f"'{key}' goes with '{'repository' if self.package else 'package'}'")
        if self.package and not self.index:
            raise ValueError("give it an 'index', one of those in the service's configuration")
        if self.files and not self.job:
            raise ValueError("'files' chooses among a job's artifacts, so it needs 'job'")
        return self


class Parameter(Block):
    """A variable of every job, which a run by hand may set."""

    default: Scalar = ""
    choices: Many[Scalar] | None = Field(default=None, min_length=1)
    required: bool = False
    """A run by hand must give it."""
    description: Scalar = ""

    @model_validator(mode="after")
    def _default_is_a_choice(self) -> Self:
        if self.choices and self.default and self.default not in self.choices:
            raise ValueError(f"the default '{self.default}' is not one of 'choices'")
        return self

    @property
    def usual(self) -> str:
        return self.default or (self.choices[0] if self.choices else "")


class CTestBlock(Block):
    """Runs a CMake build's tests."""

    dir: RelativePath = "build"
    include: Words | None = None
    """A regular expression for the names of the tests to run."""
    exclude: Words | None = None
    labels: Words | None = None
    """A regular expression for the labels of the tests to run."""
    exclude_labels: Words | None = None
    config: Words | None = None
    """For a generator with several, such as Release."""
    parallel: int = Field(default=1, ge=1, le=1024)
    test_timeout_seconds: float | None = Field(default=None, gt=0, le=7 * 86400)
    """For each test that sets none."""


class PublishBlock(Block):
    """Uploads files once the job's commands have passed. Such a job never runs for a change."""

    files: Many[RelativePath] = Field(min_length=1)
    to: Many[Words] = Field(min_length=1)
    """Names of the worker's stores."""
    prefix: Scalar = ""
    """Put before each file's name. It may hold the job's variables, as in ${KERNELGATE_TAG}/."""
    overwrite: bool = False
    """Replaces what an earlier run published under the same name."""

    @field_validator("to")
    @classmethod
    def _each_once(cls, names: list[str]) -> list[str]:
        return list(dict.fromkeys(part.strip() for name in names for part in name.split(",")))
