"""Celery tasks on each real broker. What is due is a dict here, in place of rows."""

import threading
from contextlib import ExitStack
from dataclasses import replace

import pytest
import redis

from kernelgate_service import background_tasks
from kernelgate_service.core.settings import GitHubSettings
from kernelgate_service.core.tasks import Queue, Task
from service.tests.support import run_tasks
from testservers import wait_for


@pytest.fixture(params=["folder", "redis"])
def settings(request):
    if request.param == "folder":
        return {}
    return {"broker": {"url": request.getfixturevalue("redis_server").url}}


class Work(ExitStack):
    def __init__(self, service):
        super().__init__()
        self.service, self.due, self.begun, self.release = service, {}, [], threading.Event()
        self.callback(self.release.set)

    def start(self, **options):
        task = Task("work", Queue.EVENTS, 0.2, self.due.copy, self._run)
        self.enter_context(background_tasks.running(self.service, [], tasks=[task], **options))

    def _run(self, key):
        if key not in self.due:
            return
        self.begun.append(key)
        if key == "slow":
            self.release.wait()
        if key == "failing" and self.begun.count(key) < 3:
            raise ValueError(key)
        del self.due[key]


@pytest.fixture
def work(service):
    with Work(service) as work:
        yield work


def test_a_slow_or_failing_key_holds_up_no_other_and_none_runs_twice_at_once(work):
    work.due.update(dict.fromkeys(["slow", "failing", *map(str, range(20))]))
    work.start(queues=[])
    work.start(enqueuing=False)
    work.start(enqueuing=False)
    wait_for(lambda: list(work.due) == ["slow"], "the others")
    assert sorted(work.begun) == sorted(["slow", *["failing"] * 3, *map(str, range(20))])
    work.release.set()
    wait_for(lambda: not work.due, "the slow one")


@pytest.mark.parametrize("settings", ["folder"], indirect=True)
def test_twenty_repositories_that_hang_in_every_task_hold_up_no_delivery_of_another(work):
    github = GitHubSettings(token="a", webhook_secret="a-long-enough-secret")
    work.service.settings = work.service.settings.model_copy(update={"github": github})
    slow, due, done = dict.fromkeys(map(str, range(20))), {}, set()

    def hanging(task):
        def run(key):
            if key in slow:
                work.begun.append(task.queue)
                work.release.wait()
            done.add((task.name, key))

        hangs = task.queue in (Queue.GIT, Queue.UPKEEP)
        return replace(task, seconds=0.2, due=lambda: (slow if hangs else {}) | due, run=run)

    tasks = list(map(hanging, background_tasks.celery_tasks(work.service)))
    assert {"bisection", "expectations", "depends-on"} <= {task.name for task in tasks}
    work.enter_context(background_tasks.running(work.service, [], tasks=tasks))
    work.callback(work.release.set)
    wait_for(lambda: work.begun.count(Queue.GIT) == 40, "their fetches and inputs to hang")
    due["quick"] = None
    wanted = ("github-inbox", "github-fetch", "inputs", "verdicts", "depends-on")
    wait_for(lambda: done == {(name, "quick") for name in wanted}, "the quick one")


@pytest.mark.parametrize("settings", ["redis"], indirect=True)
def test_tasks_outlive_their_broker_and_no_pool_reaches_them(work, worker, redis_server):
    run_tasks(work.service, "redis-users")
    work.due["lost"] = None
    work.start(queues=[])
    with redis.Redis.from_url(redis_server.url) as ours:
        wait_for(lambda: ours.llen("kg-service:events"), "the message")
        vendor = redis.Redis.from_url(worker.present()["brokers"]["xpu"]["url"], protocol=2)
        for command in ("LLEN kg-service:events", "LPUSH kg-service:events a"):
            with pytest.raises(redis.exceptions.NoPermissionError):
                vendor.execute_command(command)
        ours.flushall()
        wait_for(lambda: ours.llen("kg-service:events"), "the sweep to send it again")
    assert work.begun == []
    redis_server.stop()
    try:
        wait_for(lambda: not work.due, "the scheduler to run it")
    finally:
        redis_server.start()
