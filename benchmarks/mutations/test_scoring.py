import pytest

pytest.importorskip("torch")

from benchmarks.mutations import by_suite
from benchmarks.mutations.every import MUTANTS
from benchmarks.mutations.mutant import Mutant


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


def test_an_error_in_a_mutant_is_no_catch(executor):
    broken = Mutant("signbit", "raises", lambda true, x: 1 / 0)
    assert by_suite.reported(executor, [broken]) == {}
    assert broken.slips
