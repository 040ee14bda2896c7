"""Queries that read only the latest of a long history give what reading all of it would."""

import pytest

from kernelgate_service.core.tables import Repository
from kernelgate_service.runs.branches import branches_of
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.api import branches, pool_use, run_search
from kernelgate_service.web.api.run_search import RunFilter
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


def pages(service, **filters):
    """The ids on each page of a search."""
    viewer, found, cursor = Rights(repositories=frozenset(["acme/chip"])), [], None
    with service.database.read() as session:
        while True:
            page = run_search.list_runs(session, viewer, RunFilter(**filters, cursor=cursor))
            found.append([run.id for run in page.items])
            if page.next is None:
                return found
            cursor = int(page.next)


SEARCHES = {
    "a word": ({"q": "FIX"}, [[7], [4], [1]]),
    "a word, one to a page": ({"q": "fix", "limit": 1}, [[7], [4], [1]]),
    "more than a page": ({"q": "change", "limit": 2}, [[8, 7], [6, 5], [4, 3], [2, 1]]),
    "nothing": ({"q": "absent"}, [[], [], []]),
    "an author": ({"author": "user2"}, [[], [], [2]]),
    "a pool": ({"pool": "xpu"}, [[7], [4], [1]]),
    "an old pull request, at once": ({"q": "#102"}, [[2]]),
    "an old commit, at once": ({"q": "AAAAAA1", "pool": "xpu"}, [[1]]),
    "an old commit of another pool": ({"q": "aaaaaa2", "pool": "xpu"}, [[], [], []]),
    "no search": ({}, [[8, 7, 6, 5, 4, 3, 2, 1]]),
}


def test_a_search_reads_a_stretch_of_history_for_each_page_and_loses_nothing(service, monkeypatch):
    monkeypatch.setattr(run_search, "_SEARCHED", 3)
    for n in range(1, 9):
        title, pool = ("A change to fix it", "xpu") if n % 3 == 1 else ("A change", "cpu")
        named = {"author": f"user{n}", "pr_number": 100 + n, "sha": f"aaaaaa{n}".ljust(40, "f")}
        start(service, job("build", pool), title=title, **named)
    start(service, job("build"), repository="acme/secret", pr_number=102, title="fix")
    found = {name: pages(service, **filters) for name, (filters, _) in SEARCHES.items()}
    assert found == {name: wanted for name, (_, wanted) in SEARCHES.items()}


@pytest.mark.parametrize(("searched", "first_red", "last_green"), [(9, 3, 1), (2, 4, None)])
def test_where_a_job_broke_is_looked_for_among_recent_runs_of_each_event(
    service, client, monkeypatch, searched, first_red, last_green
):
    monkeypatch.setattr(branches, "_RUNS_SEARCHED", searched)
    worker = ScriptedWorker(service, client)
    start(service, job("unit"))
    start(service, job("nightly"), event="schedule")
    worker.work()
    for _ in range(3):
        start(service, job("unit"))
    start(service, job("nightly"), event="schedule")
    worker.work(unit="failed", nightly="failed")
    with service.database.read() as session:
        viewer = Rights(repositories=frozenset(["acme/chip"]))
        view = branches.get_branch(session, viewer, "acme/chip", "main", None, 2)
    found = {b.job.name: (b.first_red.id, b.last_green and b.last_green.id) for b in view.broken}
    assert found == {"unit": (first_red, last_green), "nightly": (6, 2)}
