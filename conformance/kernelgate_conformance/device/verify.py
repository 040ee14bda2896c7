"""The checks that a reproducer carries, and the writing of its device-side part."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelgate_conformance.device.bundle import Bundle
from kernelgate_conformance.device.execute import Execution
from kernelgate_conformance.device.executor import Executor
from kernelgate_conformance.device.layouts import from_storage, to_storage
from kernelgate_conformance.device.messages import Request, Tensor, outputs_of
from kernelgate_conformance.device.tables import Target


def acceptable(got: Any, exact: Any, want: dict[str, Any]) -> Any:
    if "allowed" not in want:
        return (got == exact) | (np.abs(got.astype(float) - exact) < want.get("within", -1) + 0.5)
    got, allowed = got.astype(exact.dtype), want["allowed"]
    distance = np.abs(got - exact - want.get("residual", 0))
    ok = (got == exact) | (np.isnan(got) & np.isnan(exact))
    ok = ok | (np.isfinite(distance) & (distance <= allowed))
    if got.dtype.kind == "f":
        ok = ok | (
            np.isinf(got) & (np.sign(got) * exact - want["largest"] + allowed >= want["gap"])
        )
        ok = ok | ((got == 0) & (np.abs(exact) - allowed < want.get("flushes_below", -np.inf)))
        ok = ok | ((exact == 0) & (np.abs(got) < want.get("flushes_below", 0)))
        if want.get("signed_zero"):
            ok = ok & ~((got == 0) & (exact == 0) & (np.signbit(got) != np.signbit(exact)))
    return ok


def mistake(
    outputs: list[Tensor], wanted: list[dict[str, Any]], only: str = "", max_wrong: int = 0
) -> str | None:
    """With `only`, other kinds of failure are passed over, as are `max_wrong` of that kind."""
    count = 0
    if wanted and len(outputs) != len(wanted):
        return f"got {len(outputs)} outputs, wanted {len(wanted)}"
    for number, want in enumerate(wanted):
        got, dtype = outputs[number].data, outputs[number].dtype
        if dtype not in want["dtypes"] or got.shape != want["shape"]:
            return f"got {dtype}{got.shape}, wanted {want['dtypes'][0]}{want['shape']}"
        if "exact" not in want:
            continue
        got = got.reshape(-1)[want["at"]] if "at" in want else got
        with np.errstate(all="ignore"):
            ok = acceptable(got, want["exact"], want) | want.get("free", False)
            for other in want.get("also", ()):
                ok = ok | acceptable(got, other, {**want, "residual": 0})
        wrong = ~np.asarray(ok)
        if only:
            special, equal = ~(np.isfinite(got) & np.isfinite(want["exact"])), got == want["exact"]
            kinds = {"special": special, "zero-sign": equal, "value": ~special & ~equal}
            wrong = np.asarray(wrong & kinds.get(only, False))
        count += int(wrong.sum())
        if count > max_wrong:
            at = tuple(int(i) for i in np.argwhere(wrong)[0])
            place = np.unravel_index(want["at"][at], want["shape"]) if "at" in want else at
            problem = f"at {[*map(int, place)]}: got {got[at].item()!r}"
            return f"{problem}, wanted {want['exact'][at].item()!r}; {count} wrong"
    return None


def run_plainly(backend: Any, call: Any, args: list[Any], attrs: dict[str, Any]) -> list[Tensor]:
    args = [backend.upload(to_storage(x), x.dtype) if isinstance(x, Tensor) else x for x in args]
    outputs = outputs_of(call(*args, **attrs))
    return [from_storage(*backend.download(each)) for each in outputs]


def run_watched(execution: Execution, deterministic: bool, guarded: bool) -> list[list[Tensor]]:
    response = execution.run()
    if guarded and response.overwritten:
        raise SystemExit(response.overwritten)
    if response.again is None:
        return [response.outputs]
    if deterministic and response.form == "plain":
        raise SystemExit("two runs gave different answers")
    return [response.outputs, response.again]


def device_part(
    executor: Executor, bundle: Bundle, request: Request, settings: dict[str, Any], plainly: bool
) -> tuple[Bundle, list[str]]:
    """Statements that make `backend`, and `run`, which returns the outputs of each run."""
    adapter, (call, second, mode) = executor.adapter, executor.targets(request)
    home = type(adapter).__module__
    bundle.packages.add(home.partition(".")[0])

    def target(each: Target | None) -> str:
        return bundle.dotted(each) if isinstance(each, str) else bundle.expression(each)

    lines = [f"backend = {bundle.expression(type(adapter))}({adapter.device!r})"]
    if not home.startswith("kernelgate_conformance."):
        bundle.side_effects(home)
    lines += [f"backend.configure({bundle.expression(settings)})"] if settings else []
    lines.append(f"call = {target(call)}")
    if plainly:
        run = bundle.expression(run_plainly)
        lines.append(f"args = {bundle.expression(request.args)}")
        lines.append(f"attrs = {bundle.expression(request.attrs)}")
        return bundle, [*lines, f"run = lambda: [{run}(backend, call, args, attrs)]"]
    execution = (
        f"{bundle.expression(Execution)}(backend, request, call, {target(second)}, {target(mode)})"
    )
    lines.append(f"request = {bundle.expression(request)}")
    return bundle, [
        *lines,
        f"run = lambda: {bundle.expression(run_watched)}({execution}, repeatable, guarded)",
    ]
