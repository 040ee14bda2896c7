import pytest
import redis

from kernelgate_service.runs.fleet import pools
from service.tests.support import ScriptedWorker, job, run_tasks, start
from testservers import wait_for

XPU_QUEUE = "kg:xpu:doorbell"


@pytest.fixture
def settings(redis_server):
    return {"broker": {"url": redis_server.url}}


def as_pool(worker, pool):
    return redis.Redis.from_url(worker.present()["brokers"][pool]["url"], protocol=2)


def test_a_pools_redis_user_hears_its_own_notification_and_no_other(service, client):
    xpu, cpu = (ScriptedWorker(service, client, serves=[pool]) for pool in ("xpu", "cpu"))
    start(service, job("ops", pool="xpu"))
    run_tasks(service, "redis-users", "notifications")
    assert as_pool(xpu, "xpu").llen(XPU_QUEUE) == 1
    with pytest.raises(redis.exceptions.NoPermissionError):
        as_pool(cpu, "cpu").llen(XPU_QUEUE)


def test_a_wiped_redis_gets_its_users_and_notifications_back(service, worker, redis_server):
    start(service, job("ops", pool="xpu"))
    run_tasks(service, "redis-users", "notifications")
    redis_server.stop()
    run_tasks(service, "redis-users", "notifications")
    redis_server.start()

    def notified():
        run_tasks(service, "redis-users", "notifications")
        return as_pool(worker, "xpu").llen(XPU_QUEUE)

    assert wait_for(notified, "the notification")


def test_revoking_a_token_shuts_its_holder_out_of_redis(service, client):
    leaver, stayer = (ScriptedWorker(service, client, serves=["xpu"]) for _ in range(2))
    run_tasks(service, "redis-users")
    connected = as_pool(leaver, "xpu")
    assert connected.ping()
    with service.database.write() as session:
        pools.revoke_token(session, leaver.token_id)
    run_tasks(service, "redis-users")
    with pytest.raises(redis.ConnectionError):
        connected.ping()
    assert as_pool(stayer, "xpu").ping()
