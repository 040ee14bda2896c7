"""Reading the TOML files of the service and of a worker, as people save them."""

import codecs
import difflib
import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails


class Unreadable(Exception):
    """Its text names the file and the cause."""


def decode(raw: bytes, errors: str = "strict") -> str:
    """UTF-16 where a byte-order mark says so, and otherwise UTF-8."""
    wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return raw.decode("utf-16" if wide else "utf-8-sig", errors)


def read_text(path: Path) -> str:
    try:
        raw = path.read_bytes()
        text = decode(raw)
    except OSError as error:
        raise Unreadable(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise Unreadable(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from None
    if "\0" in text:
        raise Unreadable(f"{path}: this looks like UTF-16; save the file as UTF-8")
    return re.sub(r"\r\n?", "\n", text)


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise Unreadable(f"{path}: {error}{_pasted_in(text, str(error))}") from None


def _pasted_in(text: str, complaint: str) -> str:
    """Names what came from a web page or an input method. The line itself may hold a secret."""
    place = re.search(r"line (\d+), column (\d+)", complaint)
    rest = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :] if place else ""
    if rest.startswith("```"):
        return "; remove the Markdown fence"
    if not rest[:1].isascii():
        return f"; it has a {unicodedata.name(rest[0], 'character').lower()}, which is not ASCII"
    return ""


def explained(path: Path, error: ValidationError, root: type[BaseModel]) -> str:
    """One line for each problem."""
    return "\n".join(f"{path}: {_explain(each, root)}" for each in error.errors())


def _explain(error: ErrorDetails, root: type[BaseModel]) -> str:
    place = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in error["loc"]).lstrip(".")
    if error["type"] != "extra_forbidden":
        return ": ".join(filter(None, (place, error["msg"].removeprefix("Value error, "))))
    known = list(model_at(root, error["loc"][:-1]).model_fields)
    nearest = difflib.get_close_matches(str(error["loc"][-1]), known, n=1)
    hint = f"did you mean {nearest[0]}?" if nearest else f"known keys: {', '.join(known)}"
    return f"unknown key {place}; {hint}"


def model_at(model: type[BaseModel], location: tuple[str | int, ...]) -> type[BaseModel]:
    """The model that describes the mapping at `location`."""
    parts = iter(part for part in location if isinstance(part, str))
    for part in parts:
        annotation = model.model_fields[part].annotation
        if get_origin(annotation) is dict:
            next(parts, None)  # The user's own name for the entry.
        model = _model_in(annotation) or model
    return model


def _model_in(annotation: object) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
