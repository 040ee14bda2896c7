"""Reads the lines that Paddle's FLAGS_trace_api writes. They are parsed, and never evaluated."""

import ast
import math
import re
import warnings
from collections.abc import Callable
from typing import Any

from kernelgate_conformance.calls.given import Form, GivenCall, Unreadable
from kernelgate_conformance.device.calls.arguments import Constant
from kernelgate_conformance.device.messages import DTypeName

#: What is not Python in such a line, apart from its strings: `list[]` and `Place(gpu:0)`.
_NOT_PYTHON = re.compile(r"""("[^"]*"|'[^']*')|\blist(?=\[)|\b(\w*Place)\([^()]*\)""")
_NAMES = {"inf": math.inf, "nan": math.nan, "pi": math.pi, "e": math.e, "Ellipsis": ...}
_DTYPES = {
    "fp16": "float16",
    "bf16": "bfloat16",
    "fp32": "float32",
    "fp64": "float64",
    "uint16": "bfloat16",
    "bool_": "bool",
}


def read_line(line: str) -> GivenCall:
    text = _NOT_PYTHON.sub(lambda found: found[1] or ("Place()" if found[2] else ""), line)
    try:
        with warnings.catch_warnings(action="ignore"):  # about escapes in its strings
            node = ast.parse(text.strip(), mode="eval").body
        if not isinstance(node, ast.Call):
            raise Unreadable("it is not a call")
        kwargs = {name: value for name, value in _keywords(node).items() if name != "name"}
        return GivenCall(_dotted(node.func), [*map(_value, node.args)], kwargs)
    except SyntaxError as error:
        raise Unreadable(f"it is not a call: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise Unreadable("it is nested too deeply") from None
    except (TypeError, ValueError, OverflowError) as error:
        raise Unreadable(f"an argument is malformed: {error}") from None


def _dotted(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    if isinstance(node, ast.Name):
        return node.id
    raise _unknown(node)


def _unknown(node: ast.AST) -> Unreadable:
    return Unreadable(f"`{ast.unparse(node):.60}` is not a tensor, a number or a list")


def _keywords(node: ast.Call) -> dict[str, Any]:
    if unnamed := [each for each in node.keywords if each.arg is None]:
        raise _unknown(unnamed[0])
    return {str(each.arg): _value(each.value) for each in node.keywords}


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value) if not isinstance(value, bytes):
            return value
        case ast.List(items):
            return [*map(_value, items)]
        case ast.Tuple(items):
            return tuple(map(_value, items))
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand)
        case ast.Name(name) | ast.Attribute(ast.Name("math" | "numpy"), name) if name in _NAMES:
            return _NAMES[name]
        case ast.Attribute(ast.Name("paddle"), name):
            return DTypeName(_dtype(name))
        case ast.Call(ast.Name("Dtype" | "VarType" | "type" as wrapper), [named], []):
            name = _dtype(_dotted(named).rpartition(".")[2])
            return name if wrapper == "type" else DTypeName(name)
        case ast.Call(function, args) if maker := _maker(_dotted(function)):
            return maker(*map(_value, args), **_keywords(node))
    raise _unknown(node)


def _dtype(name: str) -> str:
    return _DTYPES.get(name.lower(), name.lower())


def _tensor(
    shape: Any, dtype: Any, strides: Any = None, is_contiguous: bool = False, place: Any = None
) -> Form:
    strides = None if is_contiguous or strides is None else tuple(strides)
    return Form(tuple(shape), _dtype(str(dtype)), strides)


def _slice(*ends: Any) -> slice:
    if not all(each is None or isinstance(each, int) for each in ends):
        raise Unreadable("the ends of a slice must be whole numbers")
    return slice(*ends)


_MAKERS: dict[str, Callable[..., Any]] = {
    "Tensor": _tensor,
    "tuple": lambda *items: items,
    "slice": _slice,
    "complex": complex,
    "float": float,
    "paddle.Size": list,
    "Place": lambda: Constant("device"),
}


def _maker(name: str) -> Callable[..., Any] | None:
    if scalar := re.fullmatch(r"(?:numpy|np)\.(?:u?(int)\d+|(float)\d+|(bool)_?)", name):
        return int if scalar[1] else float if scalar[2] else bool
    return _MAKERS.get(name)
