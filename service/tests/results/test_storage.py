import json

import pytest
from sqlalchemy import func, select

from kernelgate_service.core.tables import Repository
from kernelgate_service.results import history, queries
from kernelgate_service.results.tables import Catalog
from kernelgate_service.runs.tables import Run
from kernelgate_service.verdicts.reruns import rerun_failed
from service.tests import support


@pytest.fixture
def settings():
    listed = [{"name": "acme/chip", "clone_url": "/nowhere"}]
    return {"repositories": listed, "verdicts": {"confirmations": 0, "bisect": False}}


@pytest.fixture
def worker(service, client):
    with service.database.write() as session:
        session.add(Repository(name="acme/chip", private=False))
    return support.ScriptedWorker(service, client)


def finish(worker, statuses):
    cases = [
        {"id": name, "op": name[:3], "dtype": "float32", "kind": "forward", "status": status}
        | ({} if status == "passed" else {"reason": f"{name} went wrong", "repro": "repro it"})
        for name, status in statuses.items()
    ]
    claimed = worker.claim()
    report = json.dumps({"format": 1, "backend": "paddle:xpu", "cases": cases})
    claimed.upload("conformance", "report.json", report.encode()).raise_for_status()
    claimed.finish("failed" if "failed" in statuses.values() else "passed").raise_for_status()
    return claimed.assignment


def run(service, worker, statuses, **fields):
    planned = support.job("ops", run=None, conform={"backend": "paddle:xpu"}, **fields)
    run_id = support.start(service, planned)
    finish(worker, statuses)
    return run_id


MANY = {f"add/{n}": "passed" for n in range(2500)} | {"mul/1": "failed", "sin/1": "fallback"}


def test_every_case_is_listed_once_with_failures_first(service, client, worker):
    address = f"/api/v1/runs/{run(service, worker, MANY)}/tests"
    items, query = [], {"job": "ops"}
    while True:
        page = client.get(address, params=query).json()
        items += page["items"]
        if not page["next"]:
            break
        query["cursor"] = page["next"]
    assert page["total"] == len(items) == len(MANY)
    assert {item["name"]: item["status"] for item in items} == MANY
    assert [item["verdict"] for item in items[:2]] == ["new", None]
    assert client.get(address, params={"status": "fallback,failed"}).json()["total"] == 2
    assert client.get(address, params={"status": "broken"}).status_code == 422
    assert client.get(address, params={"job": "other"}).status_code == 404


def test_a_private_jobs_tests_are_not_shown(service, client, worker):
    address = f"/api/v1/runs/{run(service, worker, {'add/1': 'passed'}, private=True)}/tests"
    assert client.get(address, params={"job": "ops"}).status_code == 403
    assert client.get(address).json()["total"] == 0


def test_a_failure_comes_with_its_message(service, worker):
    run_id = run(service, worker, MANY)
    with service.database.read() as session:
        job = session.get_one(Run, run_id).jobs[0]
        (failure,) = queries.failures(session, job)
        assert (failure.message, failure.op) == ("mul/1 went wrong", "mul")
        assert failure.reproduce == "repro it"
        assert queries.case(session, job, "sin/1").message == "sin/1 went wrong"
        assert queries.case(session, job, "cos/1") is None
        assert queries.list_tests(session, job, op="add", search="/249").total == 11


def test_a_rerun_runs_the_failed_cases_and_overlays_the_first_report(service, worker):
    run_id = run(service, worker, MANY)
    with service.database.write() as session:
        stored = session.get_one(Run, run_id)
        rerun_failed(session, stored, stored.jobs, "ana")
    assert finish(worker, {"mul/1": "passed", "mul/2": "passed"}).only_tests == ["mul/1"]
    with service.database.read() as session:
        job = session.get_one(Run, run_id).jobs[0]
        assert queries.counts(session, [job.id]) == {job.id: {"passed": 2502, "fallback": 1}}


def test_history_knows_when_a_test_last_passed(service, worker):
    runs = [run(service, worker, {"add/1": s}) for s in ("passed", "passed", "failed")]
    with service.database.read() as session:
        seen = history.history(session, "acme/chip", "add/1")
        assert [each.status for each in seen] == ["failed", "passed", "passed"]
        assert history.last_passed(session, "acme/chip", "add/1", "cpu").run_id == runs[1]
        assert history.last_passed(session, "acme/chip", "add/1", "xpu") is None
        assert session.scalar(select(func.count()).select_from(Catalog)) == 1
