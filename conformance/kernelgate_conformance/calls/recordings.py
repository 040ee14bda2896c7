"""The format of `kernelgate record`: a header, and then one call a line, each in JSON."""

import json
import math
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from kernelgate_conformance.calls.given import Form, GivenCall, Unreadable
from kernelgate_conformance.device.calls.arguments import Constant
from kernelgate_conformance.device.calls.recorder import FORMAT
from kernelgate_conformance.device.messages import DTypeName
from kernelgate_conformance.errors import SuiteError

_KEY = "kernelgate_calls"
HEADER = json.dumps({_KEY: FORMAT})
_CONSTANTS = frozenset(
    {"device", "strided", "contiguous_format", "preserve_format"}
    | {"channels_last", "channels_last_3d"}
)
_Finite = Annotated[float, Field(allow_inf_nan=False)]


class _Line(BaseModel):
    function: str
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    autocast: Annotated[str, Field(pattern="^b?float16$")] | None = None
    count: int = Field(default=1, ge=1)
    source: str = Field(default="", max_length=1000)


class _Tensor(BaseModel):
    model_config = ConfigDict(title="tensor")

    shape: tuple[int, ...]
    dtype: str
    strides: tuple[int, ...] | None = None
    requires_grad: bool = False
    values: list[bool | int | float] | None = None
    range: tuple[int | _Finite, int | _Finite] | None = None
    masked: tuple[int | float, Annotated[float, Field(ge=0, le=1)]] | None = None
    true: int | None = Field(default=None, ge=0)
    sorted: bool = False
    distinct: bool = False


def is_header(line: str) -> bool:
    if _KEY not in line[:40]:
        return False
    try:
        version = json.loads(line)[_KEY]
    except (ValueError, TypeError, KeyError, RecursionError):
        return False
    if version != FORMAT:
        raise SuiteError(
            f"the recording has format {version!r:.20}, and this version reads {FORMAT}"
        )
    return True


def read_line(text: str) -> GivenCall:
    try:
        line = _Line.model_validate_json(text)
        try:
            args, kwargs = _value(line.args), {k: _value(x) for k, x in line.kwargs.items()}
        except Unreadable as error:  # the call is known, and so is its place in the model
            return GivenCall(line.function, (), {}, None, line.count, line.source, str(error))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise Unreadable(f"{place}: {first['msg']}" if place else first["msg"]) from None
    except (TypeError, ValueError, OverflowError) as error:
        raise Unreadable(f"an argument is malformed: {error}") from None
    return GivenCall(line.function, args, kwargs, line.autocast, line.count, line.source)


def _value(data: Any) -> Any:
    match data:
        case list():
            return [*map(_value, data)]
        case {"tensor": dict(fields)}:
            lists = {key: _value(fields[key]) for key in ("values", "masked") if key in fields}
            return Form(**dict(_Tensor.model_validate(fields | lists)))
        case {"tuple": list(items)}:
            return tuple(map(_value, items))
        case {"slice": [int() | None, int() | None, int() | None] as ends}:
            return slice(*ends)
        case {"dtype": str(name)}:
            return DTypeName(name)
        case {"float": "inf" | "-inf" | "nan" as name}:
            return math.nan if name == "nan" else float(name)
        case {"complex": [real, imaginary]}:
            return complex(_value(real), _value(imaginary))
        case {"constant": str(name)} if name in _CONSTANTS or name == "...":
            return ... if name == "..." else Constant(name)
        case dict():
            kind = data.get("object") or data.get("constant") or json.dumps(data)
            raise Unreadable(f"an argument is a {kind!s:.60}, which a recording cannot hold")
    return data
