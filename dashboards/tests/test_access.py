"""Signing in, and what each role may do."""

import re
from datetime import timedelta

import pytest
from sqlalchemy import select

from dashboards.tests.world import ADMIN_TOKEN, PRIVATE, hidden_fields
from kernelgate_service.core import clock
from kernelgate_service.core.tables import AuditEntry
from kernelgate_service.runs.fleet.tables import Worker
from service.tests import support


def post(client, path, **fields):
    csrf = hidden_fields(client.get("/account").text)["csrf"]
    return client.post(path, data={"csrf": csrf, **fields})


def sees_the_vault(world, client, **options):
    return client.get(f"/api/v1/runs/{world.ids['vault']}", **options).status_code == 200


def later(monkeypatch, **span):
    then = clock.now() + timedelta(**span)
    monkeypatch.setattr("kernelgate_service.core.clock.now", lambda: then)


def test_the_administrator_signs_in_with_the_token_from_our_own_form(world):
    client = world.browser()
    form = hidden_fields(client.get("/sign-in", params={"back": "/fleet"}).text)
    wrong = client.post("/sign-in", data=form | {"token": "guess"})
    assert (wrong.status_code, "not the administrator" in wrong.text) == (401, True)
    assert client.post("/sign-in", data={"token": ADMIN_TOKEN, "nonce": "x"}).status_code == 403
    assert not sees_the_vault(world, client)
    answer = client.post("/sign-in", data=form | {"token": f"{ADMIN_TOKEN}\n"})
    assert answer.url.path == "/fleet"
    assert "HttpOnly" in answer.history[0].headers["set-cookie"]
    assert sees_the_vault(world, client)


@pytest.mark.parametrize("back", ["//elsewhere.invalid", "/\\elsewhere.invalid", "x:y", "/\t/x"])
def test_signing_in_never_leads_off_the_site(world, back):
    client = world.browser()
    form = hidden_fields(client.get("/sign-in").text) | {"token": ADMIN_TOKEN, "back": back}
    assert client.post("/sign-in", data=form, follow_redirects=False).headers["location"] == "/"


def test_a_sign_in_with_github_is_tied_to_the_browser_that_began_it(world):
    world.github.browser_user = "maria"
    began, other = world.browser(), world.browser()
    prompt = began.get("/sign-in/github?back=/runs?state=failed", follow_redirects=False)
    callback = began.get(prompt.headers["location"], follow_redirects=False).headers["location"]
    assert other.get(callback).status_code == 403
    assert not sees_the_vault(world, other)
    assert began.get(re.sub(r"code=\w+", "code=stale", callback)).status_code == 401
    assert began.get(callback).url.raw_path == b"/runs?state=failed"
    assert sees_the_vault(world, began)


def test_declining_on_github_is_explained(world):
    world.github.browser_user = None
    assert "you declined" in world.browser().get("/sign-in/github").text


def test_signing_out_ends_the_cookie_for_whoever_holds_a_copy(world):
    client = world.browser("maria")
    copy = {"Cookie": f"kernelgate_session={client.cookies['kernelgate_session']}"}
    assert sees_the_vault(world, world.person(), headers=copy)
    post(client, "/sign-out")
    assert not sees_the_vault(world, world.person(), headers=copy)


def test_a_sign_in_expires(world, monkeypatch):
    client = world.person("admin")
    later(monkeypatch, days=15)
    assert not sees_the_vault(world, client)


def test_access_that_github_withdraws_is_gone_within_a_minute(world, monkeypatch):
    roles = world.github.repositories[PRIVATE].roles
    roles["leaver"] = "read"
    client = world.browser("leaver")
    assert sees_the_vault(world, client)
    del roles["leaver"]
    later(monkeypatch, seconds=61)
    assert not sees_the_vault(world, client)


def test_an_api_token_has_its_owners_rights_until_the_next_is_made(world):
    def new_token():
        secret = re.search(r"kgu_[\w-]+", post(world.person("maria"), "/account").text)[0]
        return {"Authorization": f"Bearer {secret}"}

    program, first = world.person(), new_token()
    assert sees_the_vault(world, program, headers=first)
    assert program.get(
        f"/api/v1/jobs/{world.job('red', 'partner').id}/tests", headers=first
    ).is_error
    assert program.post("/account", headers=first).status_code == 403
    second = new_token()
    assert program.get("/api/v1/runs", headers=first).status_code == 401
    assert sees_the_vault(world, program, headers=second)


@pytest.mark.parametrize(("login", "allowed"), [("ana", True), ("maria", True), ("xin", False)])
def test_the_author_and_writers_re_run_and_cancel(world, login, allowed):
    run_id, worker = world.start(f"for-{login}", "good", "bad")
    worker.work(bad="failed")
    client = world.person(login)
    assert ("Re-run failed jobs" in client.get(f"/runs/{run_id}").text) == allowed
    assert post(client, f"/runs/{run_id}/rerun").status_code == (200 if allowed else 403)
    wanted = "queued" if allowed else "failed"
    assert support.states(world.service, run_id) == {"good": "passed", "bad": wanted}
    assert post(client, f"/runs/{run_id}/cancel").status_code == (200 if allowed else 403)
    with world.service.database.read() as session:
        audit = session.scalars(select(AuditEntry).filter_by(subject=f"run {run_id}"))
        done = [(entry.actor, entry.action) for entry in audit]
    assert done == ([(login, "re-run"), (login, "cancel")] if allowed else [])


def test_actions_that_make_no_sense_say_why(world):
    old, worker = world.start("replaced", "build", pr_number=77)
    worker.work()

    def ask(path):
        bearer = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
        answer = world.person().post(f"/api/v1/runs/{old}/{path}", headers=bearer)
        return answer.status_code, answer.json()["detail"]

    assert ask("rerun") == (409, "There is nothing to re-run: it is running, or did not fail.")
    assert ask("rerun?job=biuld") == (404, "The run has no job of that name.")
    assert ask("cancel") == (409, "The run has already finished.")
    new, worker = world.start("replacing", "build", pr_number=77)
    worker.work()
    assert ask("rerun?job=build") == (409, f"Run {new} has replaced this one; re-run that instead.")


def test_only_a_vendors_members_drain_its_workers(world):
    with world.service.database.read() as session:
        worker_id = session.scalar(
            select(Worker.id).filter_by(token_id=world.workers["xpu"].token_id)
        )

    def drained_after(login, draining):
        post(world.person(login), f"/workers/{worker_id}/drain", draining=draining)
        with world.service.database.read() as session:
            return session.get_one(Worker, worker_id).draining

    assert not drained_after("oona", "true")
    assert not drained_after("maria", "true")
    assert drained_after("xin", "true")
    assert not drained_after("xin", "false")
