"""Writes a script that shows one case's failure with only NumPy and the framework."""

import signal
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Holds, MustRaise, Near, NoReference, Shaped
from kernelgate_conformance.backends import Backend
from kernelgate_conformance.cases import Case
from kernelgate_conformance.device import verify
from kernelgate_conformance.device.bundle import Bundle
from kernelgate_conformance.device.messages import DTypeName, Request, Tensor, leaves
from kernelgate_conformance.dtypes import DTYPES
from kernelgate_conformance.errors import NotJudged, SuiteError, unknown
from kernelgate_conformance.judge import Failure, Outcome, Trial
from kernelgate_conformance.judging import bounds
from kernelgate_conformance.judging.shrink import shrink
from kernelgate_conformance.report import FAILURES
from kernelgate_conformance.running.batch_runner import BatchRunner
from kernelgate_conformance.session import Session

_ACROSS_RANKS = """\
# {case} on {name}
# A collective needs a process for each card, so this script has kernelgate start them.
import subprocess
import tempfile

with tempfile.NamedTemporaryFile("w") as cases:
    print({case!r}, file=cases, flush=True)
    raise SystemExit(subprocess.call(["kernelgate", *{words!r}, "--cases-from", cases.name]))
"""
_MUST_RAISE = """\
try:
    run()
except Exception as error:
    print("refused, as it should be:", type(error).__name__)
    return None
return "got a result, wanted an error"
"""
_MUST_SURVIVE = """\
try:
    run()
except Exception as error:
    print("refused:", type(error).__name__)
"""


@dataclass(frozen=True)
class Focus:
    """The failure to show, where a case also has one that an expectation excuses."""

    failure: str | None = None
    #: Errors up to this size, and this many wrong elements, are passed over.
    max_ulps: float | None = None
    max_wrong: int = 0

    def __post_init__(self) -> None:
        if self.failure not in (None, *FAILURES):
            raise SuiteError(unknown("kind of failure", self.failure, FAILURES))

    def among(self, failures: Sequence[Failure]) -> Failure | None:
        return next((each for each in failures if self.failure in (None, each.kind)), None)

    def checks(self, *kinds: str) -> bool:
        return self.failure in (None, *kinds)


_EVERYTHING = Focus()


def _with_views(adapt: Callable[[Request], Request], on: bool, request: Request) -> Request:
    return replace(adapt(request), view_kernels=True) if on else adapt(request).without_views()


def _first_failing(case: Case, batches: BatchRunner, focus: Focus) -> tuple[Trial, Outcome]:
    """A run may make a call with view kernels on and then off. A script makes one of them."""
    whole, tried = batches.trial(case), []
    for views in (True, False):
        trial = whole.like(case)
        trial.adapt = partial(_with_views, whole.adapt, views)
        (response,) = batches.session.run([trial.request])
        tried.append((trial, trial.judge(response)))
        if not any(kernel.hides for kernel in response.kernels or ()):
            break
    failing = [focus.among(outcome.failures) for _, outcome in tried]
    rank = [
        (FAILURES.index(x.kind), -(x.error_ulps or 0)) if x else (len(FAILURES), 0) for x in failing
    ]
    return tried[rank.index(min(rank))]


def write_script(
    case: Case, session: Session, profile: str | None = None, focus: Focus = _EVERYTHING
) -> str:
    """Runs the case first, and if it fails, writes the smallest call that fails likewise."""
    batches, backend = BatchRunner(session, profile), session.backend
    if case.op.collective:
        words = ["conform", *backend.options, *(["--profile", profile] if profile else [])]
        return _ACROSS_RANKS.format(case=case.id, name=backend.name, words=words)
    batches.probe_helpers()
    batches.probe_precision()
    try:
        trial, outcome = _first_failing(case, batches, focus)
    except NotJudged as error:
        raise SuiteError(f"this case cannot be judged: {error.reason}") from None
    if outcome.status in ("unsupported", "fallback") and outcome.notes.get("oracle") != "none":
        raise SuiteError(f"{backend.name} cannot run this case: {outcome.reason}")
    failure = focus.among(outcome.failures)
    if failure and not focus.max_wrong:
        trial, failure = shrink(trial, failure, session.run, focus.max_ulps)
    checks = [each.check for each in trial.answers if isinstance(each, Holds)]
    bundle = Bundle(*(check.__module__.partition(".")[0] for check in checks))
    bundle, lines = session.ask(
        f"{verify.__name__}.device_part",
        *(bundle, trial.request, dict(backend.variant.settings), _is_plain(trial, failure)),
    )
    if not _is_plain(trial, failure):
        lines.append(f"repeatable = {case.op.deterministic and focus.checks('unstable')}")
        lines.append(f"guarded = {focus.checks('memory')}")
    if failure and failure.kind == "timeout":
        bundle.imports.add("import faulthandler")
        lines.append(f"faulthandler.dump_traceback_later({session.timeout}, exit=True)")
    body = "\n".join(lines) + "\n" + _checks(trial, bundle, focus)
    found = failure.reason if failure else f"When this was written: {outcome.status}."
    header = [f"{case.id} on {backend.name}", *found.splitlines()]
    header.append("Exits non-zero while the defect is there, and 0 once it is fixed.")
    environment = dict(backend.variant.environment)
    return "\n".join(
        [
            *(f"# {part}" for line in header for part in textwrap.wrap(line, 98)),
            *(["import os", f"os.environ.update({environment!r})"] if environment else []),
            *sorted(bundle.imports, key=lambda line: (line.startswith("from"), line)),
            f"\n\ndef main():\n{textwrap.indent(body, '    ')}\n",
            "# What follows moves tensors to the device and back, and compares them.\n",
            "\n\n".join(bundle.definitions),
            '\nif __name__ == "__main__":\n    raise SystemExit(main())\n',
        ]
    )


def _is_plain(trial: Trial, failure: Failure | None) -> bool:
    """Whether one call on dense tensors shows it, which makes for a much shorter script."""
    request = trial.request
    direct = [each for each in request.args if isinstance(each, Tensor)]
    special = [
        x for x in leaves((request.args, request.attrs)) if isinstance(x, Tensor | DTypeName)
    ]
    return (
        failure is not None
        and failure.kind not in ("memory", "unstable", "crash", "timeout")
        and (request.form, request.mode, request.seed, request.before) == ("plain", None, None, [])
        and not request.padding
        and request.repeats == 1
        and request.view_kernels is not False
        and len(set(map(id, direct))) == len(special)
        and all(tensor.layout == "contiguous" for tensor in direct)
    )


def _checks(trial: Trial, bundle: Bundle, focus: Focus) -> str:
    if any(isinstance(each, MustRaise) for each in trial.answers):
        return _MUST_RAISE
    if any(isinstance(each, NoReference) for each in trial.answers):
        return _MUST_SURVIVE
    outputs = [each for each in trial.answers if isinstance(each, Near | Shaped)]
    with np.errstate(all="ignore"):
        wanted = [
            _wanted(trial, each, number, focus.max_ulps) for number, each in enumerate(outputs)
        ]
    only = "" if focus == _EVERYTHING else f", {focus.failure!r}, {focus.max_wrong}"
    tests = [f"{bundle.expression(verify.mistake)}(outputs, wanted{only})"] + [
        f"{bundle.expression(x.check)}([x.data for x in outputs], "
        f"*{bundle.expression(x.arguments)})"
        for x in trial.answers
        if isinstance(x, Holds) and focus.checks(x.failure)
    ]
    return (
        f"wanted = {bundle.expression(wanted)}\n"
        f"for outputs in run():\n    problem = {' or '.join(tests)}\n"
        '    if problem:\n        return problem\nprint("conforms")\n'
    )


def _wanted(
    trial: Trial, want: Near | Shaped, number: int, max_ulps: float | None
) -> dict[str, Any]:
    dtypes = trial.dtypes_for(want)
    if isinstance(want, Shaped):
        return {"dtypes": dtypes, "shape": tuple(map(int, want.shape))}
    want, dtype = trial.alternatives(want, number, trial.relaxations), DTYPES[dtypes[0]]
    exact = np.asarray(want.exact)
    found: dict[str, Any] = {"dtypes": dtypes, "shape": want.shape, "exact": exact}
    found |= {"at": want.at[1]} if want.at else {}
    if np.any(free := bounds.unspecified(want, dtype)):
        found["free"] = np.asarray(free)
    if want.also:
        found["also"] = [np.asarray(other) for other in want.also]
    if not dtype.is_inexact:
        return found | ({"within": max_ulps} if max_ulps else {})
    double = complex if dtype.is_complex else float
    allowed, ulp = bounds.allowed_error(want, dtype, trial.relaxations)
    found["exact"] = exact.astype(double)
    if want.also:
        found["also"] = [other.astype(double) for other in found["also"]]
    allowed = allowed + ulp / 2 if dtype.is_complex else allowed
    found["allowed"] = np.asarray(
        np.maximum(allowed, ulp * max_ulps) if max_ulps else allowed, float
    )
    found |= {
        "largest": dtype.max,
        "gap": float(dtype.ulp(dtype.max)),
        "signed_zero": bounds.checks_zero_sign(want, trial.relaxations),
    }
    residual = np.asarray(exact - found["exact"]).astype(double)
    if np.any(residual := np.where(np.isfinite(residual), residual, 0)):
        found["residual"] = residual
    if "flush-to-zero" in trial.relaxations:
        found["flushes_below"] = dtype.accumulator.smallest_normal
    return found


def run_script(script: str, backend: Backend) -> bool:
    """Whether the defect is there. The script runs as it would for whoever saved it."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "repro.py")
        path.write_text(script, encoding="utf-8")
        code = subprocess.run([backend.python, path], env=backend.environment()).returncode
    if code < 0:
        print(f"the process died of {signal.Signals(-code).name}", file=sys.stderr)
    return code != 0
