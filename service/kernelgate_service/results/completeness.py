"""Which jobs reported on everything that they were meant to run."""

from collections.abc import Mapping

from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_service.results.tables import ResultSet
from kernelgate_service.runs.states import State


def complete_jobs(session: Session, states: Mapping[int, str]) -> set[int]:
    """Of jobs that have results, given with their states. One that passed has no gap."""
    passed = {job_id for job_id, state in states.items() if state == State.PASSED}
    query = select(ResultSet.job_id, ResultSet.problems).where(
        ResultSet.job_id.in_(states.keys() - passed), ResultSet.whole, ~ResultSet.invalidated
    )
    return passed | {job_id for job_id, problems in session.execute(query) if not problems}
