"""The webhook route: what it stores, and what it turns away."""

import hashlib
import hmac
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from github_standin.webhooks import Delivery as Sent
from kernelgate_service.context import Service
from kernelgate_service.gate.webhook import MAX_BODY_BYTES
from kernelgate_service.github.tables import Delivery
from service.tests import support
from service.tests.gate.scenario import NAME, summary


def signed(gate, body, event="push"):
    signature = hmac.new(gate.github.webhooks.secret.encode(), body, hashlib.sha256).hexdigest()
    return gate.post({"X-GitHub-Event": event, "X-Hub-Signature-256": f"sha256={signature}"}, body)


def test_a_wrong_or_missing_signature_gets_401_and_stores_nothing(gate):
    with gate.github.webhooks.held() as held:
        gate.open()
    headers, body = gate.github.webhooks.request(held[0])
    signature = headers.pop("X-Hub-Signature-256")
    for forged in ({}, {"X-Hub-Signature-256": "sha256=é".encode()}):
        assert gate.post(headers | forged, body).status_code == 401
    assert gate.post(headers | {"X-Hub-Signature-256": signature}, body + b" ").status_code == 401
    gate.settle()
    assert gate.rows(Delivery) == []


def test_a_repeated_delivery_makes_no_second_run(gate):
    pull = gate.open()
    opened = gate.github.webhooks.sent[0]
    gate.github.webhooks.deliver(opened)
    gate.github.webhooks.deliver(Sent(opened.event, opened.payload))  # Under another id.
    gate.settle()
    assert (opened.status, len(gate.runs(pull))) == (202, 1)


def test_deliveries_that_come_together_are_each_stored_once_and_then_handled(gate):
    def keep(number):
        gate.service.spool.keep(f"delivery-{number % 130}", "push", b"{}")
        return number % 50 or gate.service.spool.drain()

    with ThreadPoolExecutor(8) as senders:
        list(senders.map(keep, range(260)))
    gate.clock.advance(minutes=1)
    gate.settle()
    assert [row.outcome[:7] for row in gate.rows(Delivery)] == ["ignored"] * 130
    assert not any((gate.service.home / "deliveries").iterdir())


def test_a_delivery_is_answered_while_the_database_is_busy_and_handled_afterwards(gate):
    (gate.service.home / "deliveries").mkdir(exist_ok=True)
    (gate.service.home / "deliveries" / "0-cut-short.deliveries").write_bytes(b'["a')
    with gate.service.database.write():
        pull = gate.repository.open_pull_request("maria", "Fix", {"kernel.c": "two"})
    assert gate.github.webhooks.sent[0].status == 202
    gate.settle()
    assert summary(pull) == "pending"


def test_the_files_of_a_dead_process_are_taken_and_a_live_ones_left(service):
    other = Service(service.home, service.settings)
    other.spool.keep("whole", "push", b'{"a":\n1}')
    other.spool.keep("torn", "push", b"{}")
    (appended,) = (service.home / "deliveries").iterdir()

    def drained():
        service.spool.drain()
        with service.database.read() as session:
            return dict(session.execute(select(Delivery.guid, Delivery.body)).all())

    assert drained() == {}
    os.truncate(appended, appended.stat().st_size - 1)
    other.spool.release()
    assert drained() == {"whole": b'{"a":\n1}'}
    assert not any(appended.parent.iterdir())


def test_a_form_encoded_delivery_works(gate):
    gate.github.webhooks.form_encoded = True
    pull = gate.open(title="修复 a+b & c=d 100%")
    assert gate.runs(pull)[0].title == "修复 a+b & c=d 100%"


def test_a_body_past_25_mb_is_refused_whether_or_not_it_declares_its_length(gate):
    declared = {"X-GitHub-Event": "push", "Content-Length": str(MAX_BODY_BYTES + 1)}
    assert gate.post(declared, b"{}").status_code == 413
    assert (
        gate.post({"X-GitHub-Event": "push"}, (b" " * 2**20 for _ in range(26))).status_code == 413
    )


def test_a_signed_body_that_is_no_payload_gets_400(gate):
    for body in (b"", b"[]", b"{", b"payload=1", b"other={}", b"\xff", b'{"a":' * 100_000):
        assert signed(gate, body).status_code == 400, body[:20]
    assert signed(gate, b"{}", event="").status_code == 400


def test_payloads_of_the_wrong_shape_are_set_aside_and_hold_nothing_up(gate):
    ours = {"repository": {"full_name": NAME}}
    for event, payload in [
        ("ping", {"zen": "Keep it simple."}),
        ("push", {}),
        ("push", {"repository": []}),
        ("push", {**ours, "ref": "refs/tags/v1", "after": "1" * 40}),
        ("pull_request", {"action": ["opened"]}),
        ("pull_request", {**ours, "action": "opened", "pull_request": {"head": {"sha": "--all"}}}),
        ("issue_comment", {**ours, "action": "created", "issue": {"number": 2**70}}),
        ("check_run", {**ours, "action": "rerequested"}),
        ("kernelgate.sync", {**ours, "number": 1}),
    ]:
        gate.github.webhooks.emit(event, payload)
    pull = gate.open(title="NUL \0 and 😀")
    assert {sent.status for sent in gate.github.webhooks.sent} == {202}
    assert [row.event for row in gate.rows(Delivery) if row.due_at] == []
    assert summary(pull) == "pending"


def test_trimmed_payloads_and_a_github_with_only_statuses_and_permissions_will_do(gate):
    gate.github.faults.refused = {r"^(?!.*(/statuses/|/permission$))": 404}
    with gate.github.webhooks.held():
        pull = gate.open()
    common = {"repository": {"full_name": NAME.upper()}, "sender": {"login": "maria"}}
    trimmed = {"number": 1, "pull_request": {"head": {"sha": pull.head}}, **common}
    gate.github.webhooks.emit("pull_request", {"action": "opened", **trimmed})
    gate.work(unit="failed")
    comment = {"issue": {"number": 1}, "comment": {"body": "/re-run all-failed"}, **common}
    gate.github.webhooks.emit("issue_comment", {"action": "created", **comment})
    assert gate.work(unit="failed") == ["unit"]
    label = {"action": "labeled", "label": {"name": "skip-ci: unit"}}
    gate.github.webhooks.emit("pull_request", label | trimmed)
    gate.settle()
    assert summary(pull) == "success"
    assert gate.client.get(f"/api/v1/runs?repository={NAME}&pr=1").json()["items"]


@pytest.mark.parametrize("settings", [{}])
def test_the_service_runs_with_no_github_section(service, client):
    run_id = support.start(service, support.job("build"))
    support.run_tasks(service, "github-spool", "github-report", "github-forget", "schedules")
    assert client.post("/webhooks/github", content=b"{}").status_code == 404
    assert not support.load(service, run_id).unreported
