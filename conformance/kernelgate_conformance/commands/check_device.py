"""`kernelgate check-device`: whether a device is ready for the suite, and what to do if not."""

import platform
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version

import numpy as np

from kernelgate_conformance.backends import Backend
from kernelgate_conformance.device import basics, registry
from kernelgate_conformance.device.adapter import ALL_DTYPES
from kernelgate_conformance.device.messages import Request, Tensor
from kernelgate_conformance.errors import SuiteError
from kernelgate_conformance.judge import Outcome
from kernelgate_conformance.launching.child import without_stderr
from kernelgate_conformance.output.remarks import precision_text
from kernelgate_conformance.running.batch_runner import BatchRunner
from kernelgate_conformance.running.helpers import Helpers
from kernelgate_conformance.selection import Selection
from kernelgate_conformance.session import Session

#: Ops that a framework's CPU has and few devices do, with the kernel that each needs.
_SELDOM_PORTED = ("lgamma", "digamma", "erfinv", "asinh", "sin")
_VIEW_OPS = ("abs", "add")
_PLAINEST = {"values": "ordinary", "shape": "matrix", "call": "plain"}
_OPENING_ADVICE = {
    "paddle": "A plugin loads from CUSTOM_DEVICE_ROOT, and a built-in device needs its own build.",
    "torch": "Kunlunxin's PyTorch calls its device cuda; torch:xpu is Intel's.",
}


@dataclass
class Finding:
    #: "ok", "warning" or "problem".
    level: str
    subject: str
    text: str


def examine(backend: Backend) -> Iterator[Finding]:
    host = f"kernelgate {version('kernelgate')} on {platform.platform()}, with {backend.python}"
    yield Finding("ok", "host", host)
    with Session(backend) as session:
        try:
            versions = session.declaration.versions
        except SuiteError as error:
            advice = _OPENING_ADVICE.get(backend.framework, "")
            yield Finding("problem", "device", f"{error}\nCheck --python first. {advice}".strip())
            return
        listed = ", ".join(f"{name} {value}" for name, value in versions.items())
        yield Finding("ok", "device", f"{backend.name} opened; {listed}")
        batches = BatchRunner(session, None)
        batches.probe_helpers()
        yield from _dtypes(session)
        yield from _helpers(backend, batches.helpers)
        yield _views(backend, batches)
        yield _synchronisation(session)
        yield _evidence(session)
        yield _fallback(session)
        batches.probe_precision(wanted=True)
        yield _precision(batches.precision, session.declaration.relaxations)


def _dtypes(session: Session) -> Iterator[Finding]:
    held, sound = session.declaration.dtypes, []
    for dtype in held:
        try:
            problem = session.call(basics.round_trip, dtype)
        except SuiteError as error:
            problem = error
        if problem:
            advice = "Mend the copies to and from the device first: every case needs them."
            yield Finding("problem", "dtypes", f"{dtype}: {problem}\n{advice}")
        else:
            sound.append(dtype)
    lacking = " ".join(name for name in ALL_DTYPES if name not in held)
    if sound:
        text = f"{' '.join(sound)} come back unchanged"
        yield Finding("ok", "dtypes", text + (f"; it has no {lacking}" if lacking else ""))


def _failure(backend: Backend, case_id: str, outcome: Outcome) -> str:
    reason = without_stderr(outcome.failures[0].reason)
    return f"{reason}\nkernelgate repro --run {shlex.join([*backend.options, case_id])}"


def _helpers(backend: Backend, helpers: Helpers) -> Iterator[Finding]:
    for op in dict.fromkeys(op for op, _ in helpers.broken if op != "memcpy"):
        dtypes = [dtype for each, dtype in helpers.broken if each == op]
        text = f"broken in {' '.join(dtypes)}, so the cases that need it are narrowed or skipped"
        example = _failure(backend, *helpers.broken[op, dtypes[-1]])
        yield Finding("problem", op, f"{text}\n{example}")


def _views(backend: Backend, batches: BatchRunner) -> Finding:
    """A layout is to blame only where the same call is right on dense tensors."""
    declaration, tried = batches.session.declaration, set()
    if left_out := declaration.versions.get("views"):
        return Finding("warning", "views", f"{left_out}\nRegister contiguous and strided_copy.")
    for op in _VIEW_OPS:
        first = next(x for x in Selection([op], ["float32"]).cases() if "layout" in x.classes)
        axes = first.grid.axes
        row = dict(first.classes) | {x: label for x, label in _PLAINEST.items() if label in axes[x]}
        made = [replace(first, classes={**row, "layout": x}) for x in axes["layout"]]
        (_, dense), *others = batches.judged(made)
        for case, outcome in others if dense.status == "passed" else ():
            if outcome.failures:
                return Finding("problem", "views", _failure(backend, case.id, outcome))
            if outcome.status == "passed" and "without" not in outcome.notes:
                tried.add(case.classes["layout"])
    if not tried:
        return Finding("warning", "views", f"not tried: they need a sound {' or '.join(_VIEW_OPS)}")
    gaps = batches.helpers.views_left_out()
    return Finding("ok", "views", " ".join(sorted(tried)) + (f"; {gaps}" if gaps else ""))


def _synchronisation(session: Session) -> Finding:
    try:
        session.call(basics.synchronize)
    except SuiteError as error:
        return Finding("problem", "synchronisation", f"{error}\n`kernelgate bench` needs it.")
    return Finding("ok", "synchronisation", "waiting for the device returns")


def _evidence(session: Session) -> Finding:
    kernels = session.call(registry.own_kernels)
    if not isinstance(kernels, dict):
        return Finding("warning", "kernels", "this backend cannot know which of its kernels ran")
    if not kernels:
        text = "the device registers none\nCheck the device's name in each registration."
        return Finding("problem", "kernels", text)
    text = f"{len(kernels)} registered; evidence comes from {session.declaration.kernel_evidence}"
    return Finding("ok", "kernels", text)


def _fallback(session: Session) -> Finding:
    """Calls a kernel that the device lacks, which must not come back as a result."""
    method = session.declaration.fallback_detection
    if session.backend.device == "cpu":
        return Finding("ok", "fallback", "there is none to detect on the CPU")
    if method.startswith("cannot know"):
        return Finding("warning", "fallback", f"{method}\nA pass may be the CPU's.")
    known = session.call(registry.kernels)
    present = known[1] if isinstance(known, list) else session.call(registry.own_kernels)
    lacking = [x for x in _SELDOM_PORTED if isinstance(present, dict) and x not in present]
    if not lacking:
        return Finding("ok", "fallback", f"{method}; not tried, for want of a missing kernel")
    x = Tensor(np.full(4, 0.5, np.float32), "float32")
    (response,) = session.run([Request(lacking[0], [x])])
    if response.status == "ok" and not any(k.origin == "own" for k in response.kernels or ()):
        text = f"{lacking[0]} has no kernel here, and still gave a result\nDo not trust a pass."
        return Finding("problem", "fallback", text)
    return Finding("ok", "fallback", f"{method}; {lacking[0]} was seen as {response.status}")


def _precision(measured: Mapping[str, str], declared: Sequence[str]) -> Finding:
    if not measured:
        return Finding("ok", "products", "not measured, since neither matmul nor conv2d runs")
    text = precision_text(measured)
    if {*measured.values()} - {"float32", *declared}:
        advice = "The backend declares no such mode, so these ops will fail until it is off."
        return Finding("problem", "products", f"{text}\n{advice}")
    return Finding("ok", "products", text)
