"""Copies functions, and whatever they use, into the text of a standalone script."""

from __future__ import annotations

import ast
import base64
import copy
import dataclasses
import functools
import importlib
import inspect
import sys
import types
import zlib
from typing import Any

import numpy as np

from kernelgate_conformance.device.messages import Array

_LITERAL_ELEMENTS = 128
# An adapter's methods that no reproducer calls.
_UNUSED_METHODS = (
    "classify",
    "forbid_fallback",
    "missing_kernel",
    "opens_in_fork",
    "release",
    "tracer",
    "tracer_environment",
    "without_views",
    "versions",
)


def unpack(text: str, dtype: str, shape: tuple[int, ...]) -> Array:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype).reshape(shape).copy()


@functools.cache
def _tree(module: str) -> ast.Module:
    return ast.parse(inspect.getsource(sys.modules[module]))


def _binds(node: ast.stmt) -> list[str]:
    if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
        return [node.name]
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        return [alias.asname or alias.name.partition(".")[0] for alias in node.names]
    if isinstance(node, (ast.Assign, ast.AnnAssign)):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        names = [each for target in targets for each in ast.walk(target)]
        return [x.id for x in names if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)]
    return []


def _bare(node: Any) -> Any:
    """A copy without annotations and docstrings, which would only pull more in."""
    node = copy.deepcopy(node)
    for each in ast.walk(node):
        if isinstance(each, ast.arg):
            each.annotation = None
        elif isinstance(each, ast.AnnAssign):
            each.annotation = ast.Name("object", ast.Load())
        elif isinstance(each, (ast.FunctionDef, ast.ClassDef)):
            body = each.body[1:] if ast.get_docstring(each) else each.body
            body = [x for x in body if getattr(x, "name", None) not in _UNUSED_METHODS]
            each.body = body or [ast.Pass()]
            if isinstance(each, ast.FunctionDef):
                each.returns = None
    return node


class Bundle:
    """Code from `packages` is copied; anything else is imported."""

    def __init__(self, *packages: str) -> None:
        self.packages = {"kernelgate_conformance", *packages}
        self.imports = {"import numpy as np", "from numpy import inf, nan"}
        self.definitions: list[str] = []
        self.names: dict[tuple[str, str], str] = {}

    def expression(self, value: Any) -> str:
        """Source text that evaluates to `value`."""
        if isinstance(value, (np.ndarray, np.generic)):
            return self._array(value)
        if isinstance(value, (list, tuple)):
            items = ", ".join(map(self.expression, value))
            return (
                f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
            )
        if isinstance(value, dict):
            pairs = (f"{key!r}: {self.expression(each)}" for key, each in value.items())
            return f"{{{', '.join(pairs)}}}"
        if isinstance(value, str) and type(value) is not str:
            return f"{self.expression(type(value))}({str(value)!r})"
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return self._record(value)
        if isinstance(value, functools.partial):
            self.imports.add("import functools")
            args = self.expression((value.func, *value.args))
            return f"functools.partial(*{args}, **{self.expression(value.keywords)})"
        if isinstance(value, types.ModuleType):
            return self.dotted(value.__name__ + ".")[:-1]
        if callable(value):
            return self._callable(value)
        return f"complex({value.real!r}, {value.imag!r})" if type(value) is complex else repr(value)

    def dotted(self, name: str) -> str:
        """A framework's function by its public name, which a third party may have wrapped."""
        module = name.rpartition(".")[0]
        while module not in sys.modules and "." in module:
            module = module.rpartition(".")[0]
        top = module.partition(".")[0]
        reachable = functools.reduce(
            lambda found, part: getattr(found, part, None),
            module.split(".")[1:],
            sys.modules.get(top),
        )
        real = getattr(reachable, "__name__", None) == module and "__spec__" in vars(reachable)
        self.imports.add(f"import {module if real else top}")
        return name

    def _record(self, value: Any) -> str:
        given = [
            f"{each.name}={self.expression(getattr(value, each.name))}"
            for each in dataclasses.fields(value)
            if each.default is dataclasses.MISSING or getattr(value, each.name) != each.default
        ]
        return f"{self.expression(type(value))}({', '.join(given)})"

    def _array(self, value: Any) -> str:
        array = np.asarray(value)
        if array.dtype.itemsize > (16 if array.dtype.kind == "c" else 8):
            array = array.astype(complex if array.dtype.kind == "c" else float)
        if array.size == 0:
            return f"np.zeros({array.shape}, {array.dtype.name!r})"
        if array.size <= _LITERAL_ELEMENTS and not np.signbit(array.real[array != array]).any():
            return f"np.array({self.expression(array.tolist())}, {array.dtype.name!r})"
        text = base64.b64encode(zlib.compress(array.tobytes())).decode()
        return f"{self.expression(unpack)}({text!r}, {array.dtype.name!r}, {array.shape})"

    def _callable(self, value: Any) -> str:
        module = getattr(value, "__module__", None) or "numpy"
        if module.partition(".")[0] not in self.packages:
            return self.dotted(f"{module}.{value.__name__}")
        if "<" not in value.__qualname__:
            return self._global(module, value.__qualname__)
        code, cells = value.__code__, value.__closure__ or ()
        captured = {name: cells[i].cell_contents for i, name in enumerate(code.co_freevars)}
        node = _bare(_find_function(module, code))
        if node.args.defaults:
            texts = map(self.expression, value.__defaults__)
            node.args.defaults = [ast.Name(text, ast.Load()) for text in texts]
        text = ast.unparse(self._linked(module, node, set(captured)))
        arguments = ", ".join(map(self.expression, captured.values()))
        if isinstance(node, ast.Lambda):
            return f"(lambda {', '.join(captured)}: {text})({arguments})" if captured else text
        name = self._claim(module, f"make_{node.name}_{len(self.names)}")
        body = "".join(f"    {line}\n" for line in [*text.splitlines(), f"return {node.name}"])
        self.definitions.append(f"def {name}({', '.join(captured)}):\n{body}".rstrip())
        return f"{name}({arguments})"

    def _claim(self, module: str, name: str) -> str:
        flat = name
        while flat in self.names.values():
            flat += "_"
        self.names[module, name] = flat
        return flat

    def _global(self, module: str, name: str) -> str:
        if (module, name) in self.names:
            return self.names[module, name]
        nodes = [node for node in _tree(module).body if name in _binds(node)]
        if not nodes:
            return name  # a builtin
        if isinstance(nodes[0], (ast.Import, ast.ImportFrom)):
            return [self._imported(node, name) for node in nodes][-1]
        node = _bare(nodes[-1])
        flat = {bound: self._claim(module, bound) for bound in _binds(node)}
        if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            node.name = flat[name]
        for each in ast.walk(node) if isinstance(node, (ast.Assign, ast.AnnAssign)) else ():
            if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store):
                each.id = flat.get(each.id, each.id)
        text = ast.unparse(self._linked(module, node, set()))
        self.definitions.append(text)
        return flat[name]

    def side_effects(self, module: str) -> None:
        """Copies what a third party's module does on import, such as patching the framework."""
        for node in _tree(module).body:
            if not _binds(node) and not isinstance(getattr(node, "value", None), ast.Constant):
                for name in {x.id for x in ast.walk(node) if isinstance(x, ast.Name)}:
                    self._global(module, name)
                text = ast.unparse(self._linked(module, _bare(node), set()))
                self.definitions.append(text)

    def _imported(self, node: Any, name: str) -> str:
        alias = node.names[_binds(node).index(name)]
        if isinstance(node, ast.ImportFrom) and (node.module or "").split(".")[0] in self.packages:
            source = importlib.import_module(node.module or "")
            return self._global(source.__name__, alias.name)
        single = copy.copy(node)
        single.names = [alias]
        self.imports.add(ast.unparse(single))
        return name

    def _linked(self, module: str, node: Any, local: set[str]) -> Any:
        """Pulls in the globals that `node` uses, and points it at their names in the script."""
        if isinstance(node, ast.ClassDef):
            for part in [*node.bases, *node.decorator_list, *node.body]:
                self._linked(module, part, set())
            return node
        names = [each for each in ast.walk(node) if isinstance(each, ast.Name)]
        local = local | {each.arg for each in ast.walk(node) if isinstance(each, ast.arg)}
        local |= {each.id for each in names if isinstance(each.ctx, ast.Store)}
        for each in names:
            if each.id not in local:
                each.id = self._global(module, each.id)
        return node


def _find_function(module: str, code: types.CodeType) -> Any:
    """The lambda or nested function that was compiled to `code`."""
    parameters = set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    found = [
        node
        for node in ast.walk(_tree(module))
        if isinstance(node, (ast.Lambda, ast.FunctionDef))
        and getattr(node, "name", "<lambda>") == code.co_name
        and code.co_firstlineno
        in [node.lineno, *(x.lineno for x in getattr(node, "decorator_list", ()))]
        and {each.arg for each in [*node.args.args, *node.args.kwonlyargs]} == parameters
    ]
    if len(found) != 1:
        raise ValueError(f"put each lambda on a line of its own: {module}:{code.co_firstlineno}")
    return found[0]
