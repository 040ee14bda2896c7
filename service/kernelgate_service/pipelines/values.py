"""The kinds of value that a pipeline file holds."""

import re
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetJsonSchemaHandler,
    WithJsonSchema,
    model_validator,
)

from kernelgate_service.pipelines.filters import branch_rules, path_rules

T = TypeVar("T")


class Block(BaseModel):
    """A mapping with fixed keys. One left empty counts as left out."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _without_empty_keys(cls, data: object) -> object:
        if not isinstance(data, dict):
            return {} if data is None else data
        return {k: v for k, v in data.items() if v is not None or k not in cls.model_fields}


class _OneWillDo:
    def __get_pydantic_json_schema__(self, core: Any, handler: GetJsonSchemaHandler) -> Any:
        schema = handler(core)
        return {"anyOf": [schema, schema["items"]]}


def matching(pattern: str, rule: str) -> Callable[[str], str]:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{text[:80]!r} is not allowed: {rule}")
        return text

    return check


def _inside_checkout(path: str) -> str:
    if not path or path.startswith("/") or ".." in PurePosixPath(path).parts:
        raise ValueError(f"{path[:80]!r} must be a path inside the checkout")
    return path


def _below_the_top(path: str) -> str:
    parts = PurePosixPath(path).parts
    if not parts or ".git" in map(str.lower, parts) or re.search(r"[*?\\]", path):
        raise ValueError(f"{path[:80]!r} must name one folder in the checkout, such as 'build'")
    return "/".join(parts)


def _readable(read: Callable[[list[str]], object]) -> Callable[[str], str]:
    def check(pattern: str) -> str:
        if "${{" not in pattern:  # It is checked again once the matrix is filled in.
            read([pattern])
        return pattern

    return check


def _not_empty(items: list[T]) -> list[T]:
    if not items:
        raise ValueError("an empty list matches nothing; leave the key out to match everything")
    return items


def not_only_negative(patterns: list[str]) -> list[str]:
    if patterns and all(pattern.lstrip().startswith("!") for pattern in patterns):
        raise ValueError(f"{patterns[0][:80]!r} is an exception to nothing; leave out the '!'")
    return patterns


def _not_reserved(name: str) -> str:
    if name.upper().startswith("KERNELGATE_"):
        raise ValueError(f"{name} is reserved: kernelgate sets the KERNELGATE_ variables")
    return name


Many = Annotated[
    list[T], BeforeValidator(lambda v: v if isinstance(v, list) else [v]), _OneWillDo()
]
Scalar = Annotated[str, WithJsonSchema({"type": ["string", "number", "boolean"]})]
Words = Annotated[Scalar, AfterValidator(matching(r"(?s)\s*\S.*", "it is empty"))]
Name = Annotated[
    str,
    AfterValidator(
        matching(r"\w([\w .+-]{0,58}[\w+])?", "use up to 60 letters, digits, spaces and . _ + -")
    ),
]
Variable = Annotated[
    str,
    AfterValidator(matching(r"[A-Za-z_][A-Za-z0-9_]*", "use letters, digits and _")),
    AfterValidator(_not_reserved),
]
Environment = dict[Variable, Annotated[Scalar, BeforeValidator(lambda v: "" if v is None else v)]]
RelativePath = Annotated[str, AfterValidator(_inside_checkout)]
Folder = Annotated[RelativePath, AfterValidator(_below_the_top)]
PathPattern = Annotated[str, AfterValidator(_readable(path_rules))]
BranchPattern = Annotated[Scalar, AfterValidator(_readable(branch_rules))]
Filter = Annotated[Many[T], AfterValidator(_not_empty)]
