from dataclasses import replace

import numpy as np
import pytest

from kernelgate_conformance.answers import Near
from kernelgate_conformance.catalog import find_case
from kernelgate_conformance.device.messages import Declaration, Response, Tensor
from kernelgate_conformance.judge import Trial
from tools.audit.verdicts import CONFIRMED, examine

CASES = [
    "selu/forward/float32/values=ordinary,shape=matrix,layout=contiguous,call=plain",
    "cumsum/forward/float32/values=ordinary,shape=inner,layout=contiguous,call=plain",
    "softmax/gradient/float32/values=ordinary,shape=inner,layout=contiguous,wrt=all",
    "multiply/gradient/float32/values=ordinary,shape=row,layout=contiguous,wrt=rest",
]


def finding(case_id, kernel_error=0.0, reference_error=0.0, conventions=None):
    trial = Trial(find_case(case_id), Declaration({}, [], [], [], "", conventions or {}, {}))
    (near,) = [each for each in trial.answers if isinstance(each, Near)]
    got = (near.exact * (1 + kernel_error)).astype(np.float32)
    trial.answers = [replace(near, exact=near.exact * (1 + reference_error))]
    response = Response("ok", outputs=[Tensor(got, "float32")])
    (failure,) = trial.judge(response).failures
    return examine(trial, response, failure).finding


@pytest.mark.parametrize("case_id", CASES)
def test_it_tells_a_wrong_kernel_from_a_wrong_reference(case_id):
    assert finding(case_id, kernel_error=0.01) == CONFIRMED
    assert finding(case_id, reference_error=0.01) == "a false alarm"
    assert finding(case_id, 0.01, -0.01) == "the reference is wrong too"


@pytest.mark.parametrize(
    ("case_id", "declared"),
    [
        (CASES[0], {"selu": {"scale": "1.05", "alpha": "1.67"}}),
        (
            "leaky_relu/gradient/float32/values=ordinary,shape=matrix,layout=contiguous,"
            "negative_slope=1.5,wrt=all",
            {"leaky_relu": {"takes_maximum": True}},
        ),
    ],
)
def test_it_and_the_reference_follow_a_declared_convention(case_id, declared):
    assert finding(case_id, kernel_error=0.01, conventions=declared) == CONFIRMED
