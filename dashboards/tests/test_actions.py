"""Buttons do what they say, once, and a page shows the thing that was asked for."""

import pytest

from dashboards.tests.test_pages import api, text
from dashboards.tests.world import PUBLIC, hidden_fields, served
from kernelgate_service.core.tables import Repository
from service.tests import support


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with served(tmp_path_factory.mktemp("actions")) as world:
        with world.service.database.write() as session:
            session.add(Repository(name=PUBLIC, private=False, default_branch="main"))
        yield world


def press_twice(world, address, on, login="maria", **fields):
    person = world.person(login)
    form = {"csrf": hidden_fields(person.get(on).text)["csrf"], "back": on, **fields}
    return [person.post(address, data=form).status_code for _ in range(2)]


def junit(claimed, name, failed):
    report = f'<testsuite><testcase name="{name}">{"<failure/>" * failed}</testcase></testsuite>'
    claimed.upload("junit", "out.xml", report.encode())
    claimed.finish("failed" if failed else "passed").raise_for_status()


def junit_job(world, pool):
    worker = support.ScriptedWorker(world.service, world.person(), [pool], pool)
    return worker, support.job(pool, pool, junit=["out.xml"])


def test_one_job_is_cancelled_and_re_run_once_by_a_double_click(world):
    run_id, worker = world.start("clicked", "slow", "quick")
    on = f"/jobs/{world.job(run_id, 'slow').id}"
    assert press_twice(world, f"/runs/{run_id}/cancel", on, job="slow") == [200, 200]
    assert worker.work() == ["quick"]
    assert support.states(world.service, run_id) == {"slow": "cancelled", "quick": "passed"}
    assert api(world, f"runs/{run_id}")["conclusion"] == "failure"
    assert press_twice(world, f"/runs/{run_id}/rerun", on, job="slow") == [200, 200]
    assert worker.work() == ["slow"]
    assert press_twice(world, f"/runs/{run_id}/cancel", on, job="absent") == [404, 404]


def test_an_old_attempt_shows_its_own_tests(world):
    worker, job = junit_job(world, "again")
    run_id = support.start(world.service, job, event="manual")
    while claimed := worker.claim():
        junit(claimed, "test_old", failed=True)
        support.run_tasks(world.service, "verdicts")
    job = world.job(run_id, "again")
    press_twice(world, f"/runs/{run_id}/rerun", f"/jobs/{job.id}", job="again")
    junit(worker.claim(), "test_new", failed=False)
    first, latest = job.attempts[0].id, world.job(run_id, "again").attempts[len(job.attempts)].id
    assert "test_old" in text(world, f"/jobs/{job.id}", attempt=first)
    for attempt, result in ((first, ("test_old", "failed")), (latest, ("test_new", "passed"))):
        listed = api(world, f"jobs/{job.id}/tests", attempt=attempt)["items"]
        assert [(test["name"], test["status"]) for test in listed] == [result]


def test_a_long_history_is_whole_and_its_test_is_quarantined_and_released_there(world):
    worker, job = junit_job(world, "long")
    for _ in range(45):
        support.start(world.service, job, event="manual")
        junit(worker.claim(), "test_long", failed=False)
    seen = api(world, "history", repository=PUBLIC, name="test_long", limit=100)["sightings"]
    assert len(seen["items"]) == 45

    on, test = f"/history?repository={PUBLIC}&name=test_long", {"test": "test_long"}
    asked = {"repository": PUBLIC, "reason": "Slow disk", "pool": "long", **test}
    assert "Quarantine" not in world.person("olga").get(on).text
    assert press_twice(world, "/quarantines", on, **asked) == [200, 200]
    (held,) = api(world, "quarantines")["items"]
    assert (held["by"], held["pool"]) == ("maria", "long")
    assert "Release" in text(world, "/flaky", login="maria")
    release = f"/quarantines/{held['id']}/release"
    assert press_twice(world, release, "/account", "olga", repository=PUBLIC, **test) == [403, 403]
    assert press_twice(world, release, on, repository=PUBLIC, **test) == [200, 200]
    assert api(world, "quarantines")["items"] == []


@pytest.mark.parametrize(
    ("query", "status", "says"),
    [
        ("", 200, "Choose two runs"),
        ("base=seven&head=1", 422, "A run is named by its number"),
        ("base=987654&head=987655", 404, "no such run"),
    ],
)
def test_a_comparison_has_a_form_which_stays_beside_a_refusal(world, query, status, says):
    answer = world.person().get(f"/compare?{query}")
    assert (answer.status_code, says in answer.text) == (status, True)
    assert 'name="base"' in answer.text


def test_every_repository_can_need_attention(tmp_path):
    names = [f"acme/chip-{number}" for number in range(7)]
    listed = [{"name": name, "clone_url": str(tmp_path / name)} for name in names]
    with served(tmp_path, repositories=listed) as world:
        worker = support.ScriptedWorker(world.service, world.person())
        for name in names:
            with world.service.database.write() as session:
                session.add(Repository(name=name, private=False, default_branch="main"))
            support.start(world.service, support.job("build"), repository=name)
        worker.work(build="failed")
        assert [each["repository"] for each in api(world, "overview")["attention"]] == names
