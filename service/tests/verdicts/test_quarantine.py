import json

import pytest
from click.testing import CliRunner
from sqlalchemy import select

from kernelgate_cli.commands.quarantine import command
from kernelgate_service.github.tables import OutboxEntry
from kernelgate_service.verdicts.flaky import quarantine
from service.tests import support
from service.tests.verdicts.world import fails, fails_once, passes

JOBS = [support.job("unit", junit=["out.xml"])]
NAME = "tests.test_ops.TestAdd::test_big[a b]"


@pytest.fixture
def verdict_settings():
    rule = {"after_flakes": 2, "release_after": 3, "broken_after": 2, "limit": 2}
    return {"repeats": 3, "quarantine": rule | {"owners": {"cpu": "acme/kernels"}}}


def push(world, times=1, **tests):
    runs = [world.push(world.commit(**tests), JOBS) for _ in range(times)]
    support.run_tasks(world.service, "flaky")
    return runs[-1]


def issues(world):
    with world.service.database.read() as session:
        return [entry.wanted for entry in session.scalars(select(OutboxEntry))]


def test_flaky_tests_are_quarantined_reported_broken_and_released(world, client):
    push(world, add=fails_once(), mul=fails_once(), sin=fails_once())
    assert issues(world) == []
    push(world, add=fails_once(), mul=fails_once(), sin=fails_once())
    (issue,) = issues(world)  # One cause, and the third test is past the limit.
    assert issue["title"] == "Flaky test: add and 1 other"
    assert issue["body"].startswith("Owner: @acme/kernels")
    first = client.get("/api/v1/flaky").json()["items"][0]
    assert (first["flakes"], first["runs"], first["outcomes"]) == (2, 2, ["flaked"] * 2)
    assert 0.3 < first["rate_low"] < first["rate"]
    assert first["device_hours"] > 0
    assert first["first_seen"] < first["last_seen"]
    assert first["quarantine"]["by"] == "kernelgate"

    assert world.outcome(push(world, add=fails(), mul=passes)) == ("new", "failure")
    push(world, add=fails(), mul=passes)
    assert issues(world)[0]["title"].startswith("Broken test: add")

    push(world, 3, add=passes, mul=passes, sin=passes)
    support.run_tasks(world.service, "flaky")
    assert issues(world)[0]["state"] == "closed"
    assert client.get("/api/v1/quarantines").json()["items"] == []


def test_the_api_quarantines_disables_and_releases(world, client):
    base = world.commit(**{NAME: passes})
    world.push(base, JOBS)
    asked = {"repository": "acme/chip", "test": "test_big[a b]", "reason": "It races."}
    assert client.post("/api/v1/quarantines", json=asked).status_code == 401
    client.headers["Authorization"] = f"Bearer {world.service.admin_token}"
    refusal = client.post("/api/v1/quarantines", json=asked | {"test": "test_bug[a b]"})
    assert f"Did you mean {NAME}?" in refusal.json()["detail"]
    assert client.post("/api/v1/quarantines", json=asked | {"reason": " "}).status_code == 422
    assert client.post("/api/v1/quarantines", json=asked).json()["name"] == NAME

    sometimes = fails(when=lambda execution: execution.count % 2 == 0)
    run = world.pull(base, world.commit(**{NAME: sometimes}), JOBS)
    assert world.outcome(run) == ("flaky", "success")

    client.post("/api/v1/quarantines", json=asked | {"disabled": True}).raise_for_status()
    run = world.pull(base, world.commit(**{NAME: fails()}), JOBS)
    assert world.log[-1][0].excluded_tests == [NAME]
    assert (world.outcome(run), world.notes(run)) == ((None, "success"), [f"Disabled: {NAME}."])

    named = {"repository": "acme/chip", "test": "tests/test_ops.py::TestAdd::test_big[a b]"}
    assert client.delete("/api/v1/quarantines", params=named).status_code == 204
    assert client.delete("/api/v1/quarantines", params=named).status_code == 404


def test_a_private_jobs_tests_stay_off_github_and_out_of_lists(world, client):
    private = [support.job("unit", junit=["out.xml"], private=True)]
    for _ in range(2):
        world.push(world.commit(secret=fails_once()), private)
    support.run_tasks(world.service, "flaky")
    with world.service.database.read() as session:
        assert len(quarantine.active(session, "acme/chip")) == 1
    assert issues(world) == []
    assert [client.get(f"/api/v1/{p}").json()["items"] for p in ("flaky", "quarantines")] == [
        [],
        [],
    ]


def test_the_command_line(world, database_url, monkeypatch):
    push(world, add=fails_once())
    (world.service.home / "kernelgate.toml").write_text(
        f'[database]\nurl = "{database_url}"\n'
        '[[repositories]]\nname = "acme/chip"\nclone_url = "/nowhere"\n'
    )
    # Tests make their tables without the migrations.
    monkeypatch.setattr("kernelgate_service.core.database.schema.is_current", lambda _: True)

    def run(*arguments):
        return CliRunner().invoke(command, [*arguments, "--home", str(world.service.home)])

    assert "1 of 1" in run("flaky").output
    assert run("add", "acme/other", "add", "--reason", "races").exit_code == 2
    assert run("add", "ACME/chip", "add", "--reason", "races").output == "add is in quarantine.\n"
    assert json.loads(run("list", "--json").output)[0]["reason"] == "races"
    assert run("release", "acme/chip", "add").exit_code == 0
    assert run("list").output == "No test is in quarantine.\n"
