"""Scores the suite on kernel bugs that people reported in public.

A fault is caught if a standard case fails it and passes the true kernel. The manual says how each
sample was drawn, and which the suite was tuned to.
"""

import importlib
import warnings
from unittest import mock

import click
import torch

from benchmarks.suite.reported_bugs.fault import Fault
from kernelgate_conformance.catalog import all_ops
from kernelgate_conformance.device.executor import Executor
from kernelgate_conformance.device.frameworks.torch.adapter import Backend
from kernelgate_conformance.device.tables import resolve
from kernelgate_conformance.judge import Trial
from kernelgate_conformance.selection import Selection

_SAMPLES = ("first", "second", "third")


def catching_case(fault: Fault, executor: Executor) -> str | None:
    if fault.op not in all_ops() or not fault.trigger:
        return None
    calls, fired = executor.tables.calls, []
    true = resolve(calls[fault.op])

    def kernel(*args, **attrs):
        if not fault.trigger(*args, **attrs):
            return true(*args, **attrs)
        fired.append(True)
        return fault.effect(true, *args, **attrs)

    for case in Selection(ops=[fault.op], kinds=[fault.kind]).cases():
        trial = Trial(case, executor.declaration)
        fired.clear()
        with mock.patch.dict(calls, {fault.op: kernel}):
            response = executor.answer(trial.request)
        failed = fired and trial.judge(response).failures
        if failed:
            # A used executor would take a refusal that the fault accepted for a lost device.
            fresh = Executor(executor.adapter)
            fresh.tables = executor.tables
            if trial.judge(fresh.answer(trial.request)).status == "passed":
                return case.id
    return None


@click.command(help=__doc__)
@click.argument("samples", nargs=-1, type=click.Choice(_SAMPLES))
def main(samples: tuple[str, ...]) -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    executor = Executor(Backend("cpu"))
    # The ranks of this one collective are stood in for by their sum.
    executor.tables.calls["all_reduce"] = lambda x, reduce: [sum(x)] * len(x)
    for sample in samples or _SAMPLES:
        faults, caught = importlib.import_module(f"{__package__}.{sample}").FAULTS, []
        for fault in faults:
            case = catching_case(fault, executor)
            click.echo(f"{fault.report:42} {fault.op:18} {case or 'MISSED'}")
            caught += [fault.kind] * bool(case)
        click.echo(
            f"The {sample} sample: {caught.count('forward')} of {len(faults)} caught by the"
            f" default run, and {len(caught)} with gradients"
        )


main()
