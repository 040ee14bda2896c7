"""Checking a document against a model, in words that suit its author."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from kernelgate_service.pipelines.document import Document, Location
from kernelgate_service.pipelines.errors import PipelineError, suggestion
from kernelgate_workers.protocol.settings_files import model_at

Model = TypeVar("Model", bound=BaseModel)

_EXPECTED = {
    "model_type": "keys and values",
    "dict_type": "keys and values",
    "list_type": "a list",
    "string_type": "text",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "float_parsing": "a number",
    "float_type": "a number",
    "string_pattern_mismatch": "FRAMEWORK:DEVICE",
}


def validated(document: Document, model: type[Model]) -> Model:
    try:
        return model.model_validate(document.data)
    except ValidationError as error:
        errors = error.errors()
    # A misspelt key is also a missing one, and the misspelling is the news.
    misspelt = {e["loc"][:-1] for e in errors if e["type"] == "extra_forbidden"}
    problems = [
        document.problem(e["loc"], _explain(e, model))
        for e in errors
        if e["type"] != "missing" or e["loc"][:-1] not in misspelt
    ]
    raise PipelineError(*sorted(problems, key=lambda problem: problem.line or 0))


def _explain(error: ErrorDetails, root: type[BaseModel]) -> str:
    location, kind = error["loc"], error["type"]
    if kind == "extra_forbidden":
        key = str(location[-1])[:80]
        hint = suggestion(key, model_at(root, location[:-1]).model_fields, "keys")
        return f"unknown key '{key}' in {_place(location[:-1])}; {hint}"
    if kind == "missing":
        return f"{_place(location[:-1])} needs '{location[-1]}'"
    if kind in _EXPECTED:
        return f"{_place(location)} should be {_EXPECTED[kind]}, not {_shown(error['input'])}"
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return f"{_place(location)}: {message}"


def _place(location: Location) -> str:
    keys = [part[:60] for part in location if isinstance(part, str) and part != "[key]"]
    return ".".join(keys) or "the file"


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return "keys and values (text that holds ': ' needs quotes)"
    if isinstance(value, list):
        return "a list"
    if isinstance(value, str) and "：" in value:
        return f"{value[:40]!r} (it has a full-width colon)"
    return "empty" if value is None else repr(str(value)[:40])
