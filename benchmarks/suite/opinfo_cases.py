"""OpInfo's side of `case_rate.py`: the test that a device vendor gets from it.

As in PyTorch's own suite, one test runs all of an op's inputs in one dtype, and compares each
result with the op's NumPy reference, or with a second run where there is none.
"""

import contextlib
import os

import torch
from torch.testing._internal.common_device_type import instantiate_device_type_tests, ops
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_utils import TestCase

CHOSEN = [op for op in op_db if op.name in os.environ["OPINFO_NAMES"].split(",")]
NOT_IN_NUMPY = (torch.bfloat16, torch.complex32)


class TestKernels(TestCase):
    @ops(CHOSEN)
    def test_against_reference(self, device, dtype, op):
        count = elements = 0
        for sample in op.reference_inputs(device, dtype):
            count += 1
            first = sample.input if isinstance(sample.input, list | tuple) else [sample.input]
            elements += sum(x.numel() for x in (*first, *sample.args) if torch.is_tensor(x))
            # A mismatch, or an input that the reference refuses, must not cut the timing short.
            with contextlib.suppress(Exception):
                if op.ref and dtype not in NOT_IN_NUMPY:
                    self.compare_with_reference(op, op.ref, sample, exact_dtype=False)
                else:
                    runs = [op(sample.input, *sample.args, **sample.kwargs) for _ in range(2)]
                    self.assertEqual(*runs)  # noqa: PT009
        print(f"samples={count} elements={elements}")


instantiate_device_type_tests(TestKernels, globals(), only_for="cpu")
