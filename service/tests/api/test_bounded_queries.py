"""Queries that read only the latest of a long history give what reading all of it would."""

import pytest

from kernelgate_service.api import pool_use
from kernelgate_service.api.branches import branches_of
from kernelgate_service.repositories.tables import Repository
from service.tests.support import ScriptedWorker, job, start


def test_branches_come_default_first_and_then_by_their_latest_push_or_schedule(service):
    with service.database.write() as session:
        session.add(Repository(name="acme/chip", private=False, default_branch="main"))
    for branch, event in [
        ("main", "push"),
        ("release/1", "push"),
        ("release/2", "push"),
        ("release/1", "schedule"),
        ("release/2", "manual"),
        ("a-base", "pull_request"),
    ]:
        start(service, job("build"), branch=branch, event=event)
    start(service, job("build"), repository="acme/other", branch="elsewhere")
    with service.database.read() as session:
        assert branches_of(session, "acme/chip") == ["main", "release/1", "release/2"]
        assert branches_of(session, "acme/chip", 1) == ["main"]
        assert branches_of(session, "acme/none") == []


@pytest.mark.parametrize("sampled", [2, 1000])
def test_a_pools_use_counts_the_whole_day(service, client, clock, monkeypatch, sampled):
    monkeypatch.setattr(pool_use, "_SAMPLED", sampled)
    worker = ScriptedWorker(service, client)
    start(service, *(job(name) for name in "abcd"))
    for hours in (20, 2, 3, 1):  # The first began before the day did, and the last still runs.
        claimed = worker.claim()
        clock.advance(hours=hours)
        worker.present()
        if hours > 1:
            claimed.finish().raise_for_status()
    with service.database.read() as session:
        use = pool_use.recent_use(session, "cpu", cards=2)
    assert (use.finished, use.use) == (3, pytest.approx(0.5, abs=1e-3))
    assert use.p95_wait_seconds == pytest.approx(25 * 3600, abs=60)
