"""Writes a script that shows one case's failure with only NumPy and the framework."""

import textwrap
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Holds, MustRaise, Near, Shaped
from kernelgate_conformance.cases import Case
from kernelgate_conformance.device import verify
from kernelgate_conformance.device.bundle import Bundle
from kernelgate_conformance.device.messages import DTypeName, Tensor, leaves
from kernelgate_conformance.dtypes import DTYPES
from kernelgate_conformance.errors import SuiteError
from kernelgate_conformance.judge import Failure, Trial
from kernelgate_conformance.judging import bounds
from kernelgate_conformance.judging.shrink import shrink
from kernelgate_conformance.running.batch_runner import BatchRunner
from kernelgate_conformance.session import Session

_MUST_RAISE = """\
try:
    run()
except Exception as error:
    print("refused, as it should be:", type(error).__name__)
    return None
return "got a result, wanted an error"
"""


def write_script(case: Case, session: Session, profile: str | None = None) -> str:
    """Runs the case first, and if it fails, writes the smallest call that fails likewise."""
    trial, backend = BatchRunner(session, profile).requested(case), session.backend
    (response,) = session.run([trial.request])
    outcome = trial.judge(response)
    if outcome.status == "unsupported":
        raise SuiteError(f"{backend.name} cannot run this case: {outcome.reason}")
    failure = next(iter(outcome.failures), None)
    if failure:
        trial, failure = shrink(trial, failure, session.run)
    checks = [each.check for each in trial.answers if isinstance(each, Holds)]
    bundle = Bundle(*(check.__module__.partition(".")[0] for check in checks))
    bundle, lines = session.ask(
        f"{verify.__name__}.device_part",
        *(bundle, trial.request, dict(backend.variant.settings), _is_plain(trial, failure)),
    )
    if not _is_plain(trial, failure):
        lines.append(f"repeatable = {case.op.deterministic}")
    if failure and failure.kind == "timeout":
        bundle.imports.add("import faulthandler")
        lines.append(f"faulthandler.dump_traceback_later({session.timeout}, exit=True)")
    body = "\n".join(lines) + "\n" + _checks(trial, bundle)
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
        and len(set(map(id, direct))) == len(special)
        and all(tensor.layout == "contiguous" for tensor in direct)
    )


def _checks(trial: Trial, bundle: Bundle) -> str:
    if any(isinstance(each, MustRaise) for each in trial.answers):
        return _MUST_RAISE
    outputs = [each for each in trial.answers if isinstance(each, Near | Shaped)]
    with np.errstate(all="ignore"):
        wanted = [_wanted(trial, each, number) for number, each in enumerate(outputs)]
    tests = [f"{bundle.expression(verify.mistake)}(outputs, wanted)"] + [
        f"{bundle.expression(x.check)}([x.data for x in outputs], "
        f"*{bundle.expression(x.arguments)})"
        for x in trial.answers
        if isinstance(x, Holds)
    ]
    return (
        f"wanted = {bundle.expression(wanted)}\n"
        f"for outputs in run():\n    problem = {' or '.join(tests)}\n"
        '    if problem:\n        return problem\nprint("conforms")\n'
    )


def _wanted(trial: Trial, want: Near | Shaped, number: int) -> dict[str, Any]:
    dtypes = trial.dtypes_for(want)
    if isinstance(want, Shaped):
        return {"dtypes": dtypes, "shape": tuple(map(int, want.shape))}
    want, dtype = trial.alternatives(want, number, trial.relaxations), DTYPES[dtypes[0]]
    exact = np.asarray(want.exact)
    found: dict[str, Any] = {"dtypes": dtypes, "shape": exact.shape, "exact": exact}
    if np.any(free := bounds.unspecified(want, dtype)):
        found["free"] = np.asarray(free)
    if want.also:
        found["also"] = [np.asarray(other) for other in want.also]
    if not dtype.is_inexact:
        return found
    double = complex if dtype.is_complex else float
    allowed, ulp = bounds.allowed_error(want, dtype, trial.relaxations)
    found["exact"] = exact.astype(double)
    if want.also:
        found["also"] = [other.astype(double) for other in found["also"]]
    found["allowed"] = np.asarray(allowed + ulp / 2 if dtype.is_complex else allowed, float)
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
