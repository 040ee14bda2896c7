import pytest

from benchmarks.gate.fault_run import trial
from testservers import find_program


@pytest.mark.skipif(
    not all(map(find_program, ("initdb", "redis-server", "bwrap"))),
    reason="needs PostgreSQL, Redis and bubblewrap",
)
def test_nothing_is_lost_or_doubled_under_every_kind_of_fault(tmp_path):
    assert trial.run(tmp_path, trial.SHORT, seed=1) == []
