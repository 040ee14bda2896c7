"""Several service processes share one database. Here each is a `Database` of its own."""

import threading
from contextlib import closing

import pytest

from kernelgate_service.context import Service
from kernelgate_service.core import background
from kernelgate_service.core.database.engine import Database
from kernelgate_service.core.database.signals import announce
from kernelgate_service.core.settings import Settings
from service.tests.support import job, load, start
from testservers import wait_for


def test_a_background_task_runs_in_one_process_at_a_time(service, database_url):
    turns = []
    task = background.BackgroundTask("cron", 1, lambda: turns.append("ran"))
    with closing(Database(database_url)) as other, other.exclusive("cron") as held:
        assert held
        background.run_once(service.database, task)
        assert turns == []
    background.run_once(service.database, task)
    assert turns == ["ran"]


def test_a_commit_wakes_another_process(postgres, tmp_path):
    url = postgres.new_database()
    listener = Service(tmp_path, Settings.model_validate({"database": {"url": url}}))
    heard = threading.Event()

    def announced():
        with writer.write() as session:
            announce(session, "topic")
        return heard.is_set()

    with (
        closing(Database(url)) as writer,
        closing(listener.database),
        listener.database.signals.listening(["topic"], heard.set),
        background.running(listener.database, []),
    ):
        assert wait_for(announced, "the signal")


def test_a_failed_transaction_wakes_nobody(service):
    heard = threading.Event()

    def fail():
        with service.database.write() as session:
            announce(session, "topic")
            raise KeyError

    with service.database.signals.listening(["topic"], heard.set), pytest.raises(KeyError):
        fail()
    assert not heard.is_set()


def test_text_that_a_database_would_refuse_is_stored(service):
    run = start(service, job("unit"), title="nul \0 and \ud800")
    assert load(service, run).title == "nul \ufffd and ?"
