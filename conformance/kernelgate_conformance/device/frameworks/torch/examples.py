"""The calls of PyTorch's OpInfo samples."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable
from typing import Any

import torch

from kernelgate_conformance.device.calls.recorder import Recorder
from kernelgate_conformance.device.frameworks.torch import recording
from kernelgate_conformance.device.tables import Calls

#: Of each op, spread over its first few hundred.
_SAMPLES, _AMONG = 6, 300


def _run(op: Any, recorder: Recorder) -> None:
    usual = (torch.float32, torch.int64, torch.complex64, torch.bool, torch.float64)
    dtype = next((each for each in usual if each in op.supported_dtypes("cpu")), torch.float32)
    torch.manual_seed(0)
    samples = []
    with contextlib.suppress(Exception):
        samples = list(itertools.islice(op.sample_inputs("cpu", dtype), _AMONG))
    for sample in samples[:: -(-len(samples) // _SAMPLES) or 1]:
        with contextlib.suppress(Exception), recording.Mode(recorder):
            op(sample.input, *sample.args, **sample.kwargs)


def examples(recorder: Recorder) -> list[tuple[str, Callable[[], None]]]:
    from torch.testing._internal.common_methods_invocations import op_db

    return [(op.full_name, functools.partial(_run, op, recorder)) for op in op_db]


MODES: Calls = {"examples": examples, "recorded tensors": recording.Tensors}
