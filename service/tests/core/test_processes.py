"""Several service processes share one database. Here each is a `Database` of its own."""

import threading
from contextlib import closing

import pytest
from sqlalchemy import text, update
from sqlalchemy.exc import OperationalError

from kernelgate_service.context import Service
from kernelgate_service.core import background
from kernelgate_service.core.database.base import table_of
from kernelgate_service.core.database.engine import Database
from kernelgate_service.core.database.signals import announce
from kernelgate_service.core.settings import Settings
from kernelgate_service.runs.tables import Run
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


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_a_scheduler_that_has_lost_its_lock_cannot_write(service, database_url):
    run, database = start(service, job("unit"), title="before"), service.database
    rename = update(table_of(Run)).values(title="after")
    with closing(Database(database_url)) as other, database.exclusive("cron"):
        holder = "SELECT pg_terminate_backend(pid, 5000) FROM pg_locks WHERE locktype = 'advisory'"
        ours = "database = (SELECT oid FROM pg_database WHERE datname = current_database())"
        other.execute(text(f"{holder} AND {ours}"), {})
        with other.exclusive("cron") as taken_over:
            assert taken_over
        for _ in range(2):  # Nor once it could have connected again.
            with pytest.raises(OperationalError), database.write() as session:
                session.execute(rename)
            with pytest.raises(OperationalError):
                database.execute(rename, {})
    assert load(service, run).title == "before"
    with database.exclusive("cron"):
        database.execute(rename, {})
    assert load(service, run).title == "after"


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
