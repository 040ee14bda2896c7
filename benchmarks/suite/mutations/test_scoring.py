from types import SimpleNamespace

import pytest

pytest.importorskip("torch")

import torch

from benchmarks.suite.mutations import by_dtype, by_opinfo, by_suite
from benchmarks.suite.mutations.every import MUTANTS
from benchmarks.suite.mutations.mutant import Mutant


@pytest.fixture(scope="module")
def executor():
    return by_suite.new_executor()


@pytest.mark.parametrize(
    ("op", "kind"),
    [("sum", "forward"), ("matmul", "forward"), ("argsort", "forward"), ("tanh", "gradient")],
)
def test_the_suite_reports_the_faulty_kernels_and_only_those(executor, op, kind):
    mutants = [mutant for mutant in MUTANTS if (mutant.op, mutant.kind) == (op, kind)]
    assert {mutant.correct for mutant in mutants} == {True, False}
    reported = by_suite.reported(executor, mutants)
    assert set(map(str, reported)) == {str(mutant) for mutant in mutants if not mutant.correct}


def test_a_fault_of_one_dtype_that_needs_two_classes_is_caught_within_that_dtype(executor):
    def kernel(true, x, y):
        faulty = x.dtype == torch.float32 and torch.is_tensor(y)
        return torch.where(y.isnan(), y, true(x, y)) if faulty else None

    fault = Mutant("pow", "1 to the power NaN is NaN", kernel)
    assert [*by_dtype.catches(executor, [fault])] == [(fault, "float32", by_dtype.DEFAULT)]


def test_an_error_in_a_mutant_is_no_catch(executor):
    broken = Mutant("signbit", "raises", lambda true, x: 1 / 0)
    assert by_suite.reported(executor, [broken]) == {}
    assert broken.slips


@pytest.mark.filterwarnings("ignore:ComplexHalf")
def test_opinfo_is_credited_beyond_its_tolerance_and_by_the_inputs_that_showed_it(monkeypatch):
    def inputs(_function, _gradient):
        for tier, x in (
            ("sample", torch.ones(3).to(torch.complex32)),
            ("sample", torch.tensor([torch.nan, 1.0])),
            ("all", torch.ones(5)),
        ):
            yield tier, SimpleNamespace(input=x, args=(), kwargs={})

    monkeypatch.setattr(by_opinfo, "_inputs", inputs)
    mutants = [
        Mutant("clone", "an ulp off", lambda true, x: x * (1 + 1e-7)),
        Mutant("clone", "drops NaN", lambda true, x: x.nan_to_num()),
        Mutant("clone", "wrong when long", lambda true, x: x * 2 if len(x) > 4 else None),
    ]
    assert by_opinfo.reported(mutants) == {mutants[1]: "sample", mutants[2]: "all"}
