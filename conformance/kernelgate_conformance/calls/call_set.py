"""The cases of a file of calls."""

import re
import sys
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from kernelgate_conformance.answers import Answer
from kernelgate_conformance.backends import Backend, find_backend
from kernelgate_conformance.calls import answering, files, variations
from kernelgate_conformance.calls.cpu import Cpu
from kernelgate_conformance.calls.given import GivenCall
from kernelgate_conformance.calls.preparing import PreparedCall, prepare, request_for
from kernelgate_conformance.cases import Case, Kind
from kernelgate_conformance.device.messages import Declaration, Request
from kernelgate_conformance.dtypes import EVERY
from kernelgate_conformance.errors import SuiteError
from kernelgate_conformance.inputs.draw import Call
from kernelgate_conformance.inputs.grid import Grid
from kernelgate_conformance.report import ListedCall
from kernelgate_conformance.spec import Op

EXAMPLES, FAMILY, KINDS = "examples", "calls", ("forward", "gradient")
_FRAMEWORKS = ("paddle", "torch")
_ID = re.compile(r"([^/]+)/(\w+)/(\w+)/args=(\w+),vary=([\w-]+)(?:@(\d{1,19}))?", re.ASCII)
#: They return no float, write to an input, or have no input that a result depends on.
_NO_GRADIENT = re.compile(
    r".*[^_]_|setitem|.*_like|(not_)?equal.*|(less|greater)(_than|_equal)?|eq|ne|[lg][te]|all|any"
    r"|is_?[a-z]+|(logical|bitwise)_.*|arg.*|shape|numel|item|tolist|len|dim|detach|nonzero"
)
#: The variations that a gradient gets too, below the deepest depth.
_OF_GRADIENTS = (variations.AS_GIVEN, "float32")
_PROBLEMS_SHOWN = 20


class _CallKind(Kind):
    def __init__(self, name: str, cpu: Cpu) -> None:
        self.name, self.cpu = name, cpu

    def call(self, case: Case) -> Call:
        return prepare(case, case.grid.values_of(case.classes)["args"], self.cpu)

    def request(self, case: Case, call: Call) -> Request:
        return request_for(case.op.name, call, zlib.crc32(case.id.encode()) >> 1)

    def conventions(self, case: Case, backend: Declaration) -> Mapping[str, Any]:
        """Every op's, since the spec that fits may have another name."""
        return backend.conventions

    def answers(self, case: Case, call: Call, conventions: Mapping[str, Any]) -> list[Answer]:
        assert isinstance(call, PreparedCall)
        return answering.answers(case, call, self.cpu, conventions)


def _never(*_: object) -> Any:
    raise AssertionError("a given call is built and judged by its kind")


class CallSet:
    def __init__(self, source: str, calls: Sequence[GivenCall], cpu: Cpu) -> None:
        self.source, self.cpu = source, cpu
        self.calls = {call.key: call for call in calls}
        self._kinds = {name: _CallKind(name, cpu) for name in KINDS}
        self._by_op: dict[str, list[GivenCall]] = {}
        for call in calls:
            self._by_op.setdefault(call.op, []).append(call)

    def close(self) -> None:
        self.cpu.close()

    @cached_property
    def ops(self) -> dict[str, Op]:
        """A second run need not give the same bits, since a device may sum in any order."""
        return {
            name: Op(name, _never, EVERY, (), deterministic=False, family=FAMILY)
            for name in self._by_op
        }

    @cached_property
    def _is_recording(self) -> bool:
        return self.source != EXAMPLES and any(
            form.size and form.is_known for call in self.calls.values() for form in call.forms
        )

    def cases(self, op: str, kind: str, seed: int, depth: str) -> list[Case]:
        return [
            self._case(call, kind, label, seed)
            for call in self._by_op.get(op, ())
            if kind == "forward" or (kind == "gradient" and self._has_gradient(call, depth))
            for label in variations.at_depth(call, depth)
            if kind == "forward" or depth == "deep" or label in _OF_GRADIENTS
        ]

    def _has_gradient(self, call: GivenCall, depth: str) -> bool:
        """A recording says which gradients its model takes. Other files do not."""
        if call.problem or _NO_GRADIENT.fullmatch(call.op) or call.name.startswith("__i"):
            return False
        if any(form.requires_grad for form in call.forms):
            return True
        unasked = depth == "deep" or (depth == "standard" and not self._is_recording)
        return unasked and any(form.is_inexact for form in call.forms)

    def _case(self, call: GivenCall, kind: str, label: str, seed: int) -> Case:
        grid = Grid(_never, args={call.key: call}, vary=[label])
        dtype = (variations.VARIATIONS[label].change(call) or call).dtype
        classes = {"args": call.key, "vary": label}
        return Case(self.ops[call.op], self._kinds[kind], dtype, grid, classes, seed)

    def find_case(self, case_id: str) -> Case:
        found = _ID.fullmatch(case_id.strip())
        call = found and self.calls.get(found[4])
        if found and call and found[2] in KINDS and found[5] in variations.applicable(call):
            case = self._case(call, found[2], found[5], int(found[6] or 0))
            if (case.op.name, case.dtype) == (found[1], found[3]):
                return case
        raise SuiteError(f"{self.source} has no call for the case {case_id[:200]!r}")

    def listed(self) -> list[ListedCall]:
        return [ListedCall(x.key, x.text, x.count, x.source) for x in self.calls.values()]


def open_calls(source: str, backend: Backend, declaration: Declaration, timeout: float) -> CallSet:
    """A vendor's own backend counts as the framework that it is built on."""
    framework = next((name for name in _FRAMEWORKS if name in declaration.versions), None)
    if framework is None:
        raise SuiteError(f"--calls needs Paddle or PyTorch, and {backend.name} is neither")
    cpu = replace(find_backend(f"{framework}:cpu"), python=backend.python, traced=False)
    if source == EXAMPLES:
        return CallSet(source, files.read_examples(cpu), Cpu(cpu, timeout))
    calls = files.read_calls(Path(source))
    readable = [call for call in calls if call.op != "unreadable"]
    if not any(call.framework == framework for call in readable):
        raise SuiteError(f"{source} holds calls of {readable[0].framework}, and not of {framework}")
    problems = [call.problem for call in calls if call.op == "unreadable"]
    for problem in problems[:_PROBLEMS_SHOWN]:
        print(f"{source}: {problem}", file=sys.stderr)
    if more := len(problems[_PROBLEMS_SHOWN:]):
        print(f"{source}: {more} more lines cannot be read; the report has each", file=sys.stderr)
    return CallSet(source, calls, Cpu(cpu, timeout))
