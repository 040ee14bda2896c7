"""The broker, on a folder and on a real Redis."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import redis

import testservers
from kernelgate_workers.notifications import Listener
from kernelgate_workers.protocol import broker, folder_transport
from kernelgate_workers.protocol.messages import BrokerAccess
from kernelgate_workers.slot import WaitingRoom
from testservers import wait_for
from workers.tests.bench import Bench


@pytest.fixture
def redis_server(redis_server):
    with redis.Redis.from_url(redis_server.url) as redis_server.client:
        yield redis_server


@pytest.fixture
def listen():
    listeners = []

    def start(url, wake, wait_for_room=lambda _: True):
        listeners.append(Listener(BrokerAccess(url=url), "xpu", wake, wait_for_room))
        wait_for(lambda: listeners[-1].connected, "the Celery worker")

    yield start
    for listener in listeners:
        listener.close()


def pool_user(server, pool):
    server.client.execute_command("ACL SETUSER", pool, *broker.redis_rules(pool, "password"))
    return f"redis://{pool}:password@127.0.0.1:{server.port}/0"


def test_each_notification_in_a_folder_is_answered_once(tmp_path, listen):
    access, answered = BrokerAccess(url=f"filesystem://{tmp_path}"), []
    for _ in range(2):
        listen(access.url, lambda: answered.append(1) or True)
    with ThreadPoolExecutor(4) as threads:
        for batch in range(1, 6):
            list(threads.map(broker.notify, [access] * 10, ["xpu"] * 10))
            wait_for(lambda wanted=batch * 10: len(answered) == wanted, "the notifications", 20)
    assert [each.name for each in tmp_path.glob("*/*")] == ["bell"]


def test_a_notification_in_a_folder_is_answered_without_polling(tmp_path, listen, monkeypatch):
    monkeypatch.setattr(folder_transport, "_LOOK_ANYWAY_SECONDS", 3600)
    answered = []
    listen(f"filesystem://{tmp_path}", lambda: answered.append(1) or True)
    for count in (1, 2, 3):
        broker.notify(BrokerAccess(url=f"filesystem://{tmp_path}"), "xpu")
        wait_for(lambda wanted=count: len(answered) == wanted, "the notification", 20)


def test_unanswered_notifications_do_not_pile_up(tmp_path):
    for _ in range(50):
        broker.notify(BrokerAccess(url=f"filesystem://{tmp_path}"), "xpu")
    notifications = list(tmp_path.glob("*/*.msg"))
    assert len(notifications) == broker.MAX_WAITING
    assert json.loads(notifications[0].read_text())["content-type"] == "application/json"


def test_a_busy_worker_holds_no_notification_and_nothing_waits_to_be_acknowledged(
    redis_server, listen
):
    """So however long a job runs, Redis has nothing to redeliver and no other worker goes short."""
    room, passed_on = WaitingRoom(lambda: True), threading.Event()

    def wait_for_room(seconds):
        passed_on.set()
        return room.wait_for_anyone(seconds)

    listen(pool_user(redis_server, "xpu"), room.wake, wait_for_room)
    for _ in range(3):
        broker.notify(BrokerAccess(url=redis_server.url), "xpu")
    assert passed_on.wait(20)
    assert redis_server.client.llen("kg:xpu:doorbell") == 3
    assert not redis_server.client.keys("*unacked*")
    assert redis_server.client.acl_log() == []

    room.wait(20)
    wait_for(
        lambda: redis_server.client.llen("kg:xpu:doorbell") == 2, "one notification to be taken", 20
    )


def test_a_pools_user_reaches_only_its_own_queue(redis_server):
    access = BrokerAccess(url=pool_user(redis_server, "xpu"))
    broker.notify(access, "xpu")
    for other in ("metax", "xpu2", "xpu:2"):
        with pytest.raises(broker.BrokerUnreachable, match="permissions"):
            broker.notify(access, other)


def test_redis_over_tls_is_verified(redis_server, authority):
    certificate, key = authority
    port = testservers.free_port()
    settings = ["tls-cert-file", certificate, "tls-key-file", key, "tls-auth-clients", "no"]
    redis_server.client.config_set(*settings, "tls-port", port)
    pool_user(redis_server, "xpu")
    access = BrokerAccess(url=f"rediss://xpu:password@127.0.0.1:{port}/0")
    with pytest.raises(broker.BrokerUnreachable, match="CERTIFICATE_VERIFY_FAILED"):
        broker.notify(access, "xpu")
    notified = threading.Event()
    with closing(
        Listener(access, "xpu", lambda: notified.set() or True, lambda _: True, certificate)
    ):
        broker.notify(BrokerAccess(url=redis_server.url), "xpu")
        assert notified.wait(30)


def test_work_goes_on_while_redis_is_down_and_after_it_is_wiped(tmp_path, redis_server):
    with Bench(tmp_path, broker={"url": redis_server.url}) as bench:
        worker = bench.worker(serves=["xpu", "metax"])
        wait_for(lambda: worker.output.count("listening to the broker") == 2, "both pools")
        for _ in range(2):
            assert worker.run("true").outcome == "passed"
        redis_server.stop()
        assert worker.run("true").outcome == "passed"
        redis_server.start()
        wait_for(lambda: worker.output.count("listening to the broker") == 4, "both pools again")
        for _ in range(2):
            assert worker.run("true").outcome == "passed"
