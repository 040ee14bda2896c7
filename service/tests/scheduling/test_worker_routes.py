import hashlib
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import text

from kernelgate_service.core.git import upkeep
from kernelgate_service.core.storage.logs import Logs
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.fleet import pools, workers
from kernelgate_service.scheduling import leases, routes
from kernelgate_workers.protocol.messages import LEASE_HEADER, Conform
from service.tests.support import ScriptedWorker, job, judge_ended, start, states

ROUTES = [
    (method, route.path + "?offset=0") for route in routes.router.routes for method in route.methods
]


@pytest.fixture
def settings():
    limits = {"log_size": 100, "artifacts_size": 10, "files": 3}
    return {"local": {"pools": ["cpu", "xpu"]}, "limits": limits}


def test_every_worker_route_refuses_strangers_other_pools_and_revoked_tokens(service, client):
    run = start(service, job("ops", pool="xpu"))
    owner = ScriptedWorker(service, client, serves=["xpu"])
    neighbour = ScriptedWorker(service, client, serves=["xpu"])
    rival = ScriptedWorker(service, client, serves=["cpu"])
    claimed = owner.claim()

    def statuses(secret, only=""):
        headers = {LEASE_HEADER: claimed.lease}
        headers |= {"Authorization": f"Bearer {secret}"} if secret else {}
        places = {"attempt_id": claimed.assignment.attempt_id, "sha256": "0" * 64, "name": "x"}
        return {
            client.request(method, path.format(**places), headers=headers, json={}).status_code
            for method, path in ROUTES
            if only in path
        }

    assert statuses(None) == {401}
    assert statuses(rival.secret, "attempts") == {403}
    assert statuses(neighbour.secret, "attempts") == {409}
    with service.database.write() as session:
        pools.revoke_token(session, owner.token_id)
    assert statuses(owner.secret) == {401}
    assert states(service, run) == {"ops": "running"}


def test_a_log_chunk_renews_the_lease_and_brings_back_a_cancel(service, worker, clock):
    run = start(service, job("unit"))
    claimed = worker.claim()
    clock.advance(seconds=59)
    assert claimed.log(b"a").json() == {"size": 1, "full": False, "cancel": False}
    clock.advance(seconds=59)
    leases.expire_overdue(service)
    judge_ended(service)
    assert states(service, run) == {"unit": "running"}
    with service.database.write() as session:
        lifecycle.cancel(session, lifecycle.lock_run(session, run), "No longer wanted.")
    assert claimed.log(b"b", 1).json() == {"size": 2, "full": False, "cancel": True}


def test_a_strangers_long_log_is_refused_before_its_limit(worker):
    worker.secret = "unknown"
    assert worker.request("PUT", "attempts/1/log?offset=0", content=bytes(2**23)).status_code == 401


def test_a_repeated_presence_keeps_a_worker_live_and_tells_it_to_drain(service, worker, clock):
    clock.advance(hours=1)
    assert not worker.present()["draining"]
    with service.database.write() as session:
        assert workers.usable_devices(session)["cpu"] == {"bench/0"}
        workers.set_draining(session, workers.workers_of(session, "cpu")[0], True, "admin")
    assert worker.present()["draining"]


def test_a_heartbeat_outlasts_the_loss_of_its_connection(service, worker, clock):
    start(service, job("unit"))
    claimed = worker.claim()
    claimed.heartbeat()
    if not service.database.is_sqlite:
        others = "datname = current_database() AND pid != pg_backend_pid()"
        with service.database.read() as session:
            session.execute(
                text(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {others}")
            )
    clock.advance(seconds=30)
    assert claimed.heartbeat().json() == {"cancel": False}


def test_a_huge_request_is_refused(worker):
    assert worker.request("POST", "presence", content=b" " * 2**21).status_code == 413


@pytest.mark.parametrize("body", [b"", b"\xff{", b"[]", b'{"worker": "", "devices": []}'])
def test_a_presence_that_cannot_be_read_gets_422(worker, body):
    assert worker.request("POST", "presence", content=body).status_code == 422


def test_artifacts_reach_only_the_jobs_that_need_them(service, worker):
    start(service, job("build"), job("test", needs=["build"]), job("late", needs=["test"]))
    build = worker.claim()
    build.upload("artifact", "build/a.so", b"binary", executable=True).raise_for_status()
    build.finish()
    worker.claim().finish()
    late = worker.claim()
    start(service, job("unrelated"))

    (file,) = late.assignment.inputs
    assert (file.path, file.executable) == ("build/a.so", True)
    assert late.request("GET", f"inputs/{file.sha256}").content == b"binary"
    assert worker.claim().request("GET", f"inputs/{file.sha256}").status_code == 404


def test_a_private_jobs_artifacts_stay_with_its_vendor(service, worker):
    start(
        service,
        job("build", "xpu", private=True),
        job("own", "xpu", needs=["build"], private=True),
        job("public", "xpu", needs=["build"]),
        job("rival", "cpu", needs=["build"], private=True),
    )
    build = worker.claim()
    build.upload("artifact", "sdk.so", b"secret")
    build.finish()
    given_to = {(a := worker.claim().assignment).job: len(a.inputs) for _ in range(3)}
    assert given_to == {"own": 1, "public": 0, "rival": 0}


@pytest.mark.parametrize(
    "upload",
    [
        {"path": "../up"},
        {"path": "/etc/absolute"},
        {"path": "a/../../up"},
        {"path": ".git/hooks/post-checkout"},
        {"path": "link", "link": "../outside"},
        {"path": "link", "link": "/etc"},
        {"path": "a/b/link", "link": "other-link/../x"},
        {"path": "damaged", "sha256": "0" * 64, "name": "x"},
    ],
    ids=str,
)
def test_a_file_that_escapes_or_is_damaged_is_refused(service, worker, upload):
    start(service, job("build"))
    assert worker.claim().upload("artifact", content=b"", **upload).status_code == 400
    assert list(service.blobs.listing()) == []


def test_past_a_limit_the_job_is_told_and_keeps_what_fitted(service, worker):
    start(service, job("build"))
    build = worker.claim()
    for _ in range(2):
        assert build.upload("artifact", "fits", b"12345678").status_code == 204
    refused = build.upload("artifact", "too-much", b"123")
    assert refused.status_code == 413
    assert "too-much was not kept" in refused.text
    assert list(service.blobs.listing()) == [hashlib.sha256(b"12345678").hexdigest()]
    assert [build.upload("artifact", name, b"").status_code for name in "abc"] == [204, 204, 413]

    assert build.log(b"x" * 150).json()["full"]
    log = service.logs.read(build.assignment.attempt_id, 0, 1000)
    assert (
        log == b"x" * 100 + b"\nkernelgate: the log passed its limit of 100 bytes and ends here.\n"
    )


@given(
    text=st.binary(max_size=60), sends=st.lists(st.tuples(st.integers(0, 60), st.integers(0, 20)))
)
def test_log_chunks_in_any_order_never_garble_the_log(tmp_path_factory, text, sends):
    logs = Logs(tmp_path_factory.mktemp("logs"), 1000)
    for offset, length in sends:
        size = logs.write(1, offset, text[offset : offset + length])
        assert logs.read(1, 0, 100) == text[:size]
    logs.write(1, logs.size(1), text[logs.size(1) :])
    assert logs.read(1, 0, 100) == text


def test_untrusted_code_gets_no_secrets_and_cannot_write_a_branchs_cache(service, worker):
    start(service, job("unit", secrets=["KEY"]), event="pull_request", pr_number=7, trusted=False)
    start(service, job("unit", secrets=["KEY"]))
    stranger, branch = worker.claim().assignment, worker.claim().assignment
    assert (stranger.secrets, stranger.cache_scopes) == ([], ["pull:7", "branch:main"])
    assert (branch.secrets, branch.cache_scopes) == (["KEY"], ["branch:main"])


def test_a_job_gets_the_pinned_code_and_the_bases_expectations(service, worker, repo):
    base = repo.commit({"known.yml": "from the base"})
    head = repo.commit({"known.yml": "from the head"})
    mirror = service.mirror("acme/chip")
    mirror.fetch(str(repo.path), ["main:refs/heads/main"])
    ops = job("ops", run=None, conform=Conform(backend="paddle:cpu", expectations="known.yml"))
    start(service, ops, sha=head, commit=mirror.pin(head).commit, config_sha=base)
    repo.git("reset", "-q", "--hard", base)
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("prune")
    mirror.fetch(str(repo.path), ["main:refs/heads/main"])
    upkeep.collect_garbage(mirror.path, force=True)

    claimed = worker.claim()
    pack = claimed.request("POST", "source", json={"have": [base, "f" * 40]}).content

    assert claimed.assignment.expectations == "from the base"
    subprocess.run(["git", "unpack-objects", "-q"], cwd=repo.path, input=pack, check=True)
    assert repo.git("show", f"{head}:known.yml") == "from the head"


def test_heartbeats_that_are_checked_together_each_meet_their_own_fence(service, client, worker):
    stranger = ScriptedWorker(service, client, serves=["xpu"], name="stranger")
    twin = ScriptedWorker(service, client, name="twin")
    start(service, job("a"), job("b"))
    a, b = (worker.claim() for _ in range(2))
    ours, (first, second) = pools.digest(worker.secret), (c.assignment.attempt_id for c in (a, b))
    asked = [
        (ours, a.lease, first),
        (ours, a.lease, second),
        (pools.digest(twin.secret), a.lease, first),
        (pools.digest(stranger.secret), a.lease, first),
        (pools.digest(f"{worker.token_id}:{a.lease}"), a.lease, first),
        (ours, b.lease, second + 1),
        (ours, b.lease, second),
    ]
    answers = leases._fence(service, asked)
    assert [each.status_code for each in answers[1:-1]] == [409, 409, 403, 401, 409]
    assert (answers[0].id, answers[-1].id) == (first, second)
