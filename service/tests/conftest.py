"""A service on each database. Override `settings` in a test module to configure it."""

import os
import shutil
import zlib

import pytest
from fastapi.testclient import TestClient

from kernelgate_service.app import create_app
from kernelgate_service.context import Service
from kernelgate_service.core.database.engine import Database
from kernelgate_service.core.settings import Settings
from kernelgate_service.tables import METADATA
from service.tests.support import Clock, Repo, ScriptedWorker

DATABASES = ["sqlite", *["postgres"] * bool(os.environ.get("KERNELGATE_TEST_POSTGRES"))]


_LONG_SCENARIOS = tuple(
    f"service/tests/{part}/" for part in ("gate", "github", "upstreams", "verdicts")
)


def pytest_collection_modifyitems(items):
    """Both databases for every scenario would double CI's time, so each gets one, by its name."""
    if os.environ.get("KERNELGATE_TEST_POSTGRES") in (None, "", "all"):
        return

    def is_its_turn(item):
        database = item.callspec.params.get("database_url") if hasattr(item, "callspec") else None
        if not (database and item.nodeid.startswith(_LONG_SCENARIOS)):
            return True
        lot = zlib.crc32(item.name.replace(database, "", 1).encode()) % 3
        return database == ("sqlite" if lot else "postgres")

    items[:] = filter(is_its_turn, items)


def _with_tables(url):
    database = Database(url)
    METADATA.create_all(database.engine)
    database.close()
    return url.rpartition("/")[2]


@pytest.fixture(scope="session")
def postgres_template(postgres):
    return _with_tables(postgres.new_database())


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "kernelgate.db"
    _with_tables(f"sqlite:///{path}")
    return path


@pytest.fixture(params=DATABASES)
def database_url(request, tmp_path):
    if request.param == "sqlite":
        (tmp_path / "home").mkdir(exist_ok=True)
        copy = shutil.copy(request.getfixturevalue("sqlite_template"), tmp_path / "home")
        yield f"sqlite:///{copy}"
        return
    server = request.getfixturevalue("postgres")
    url = server.new_database(request.getfixturevalue("postgres_template"))
    yield url
    server.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


@pytest.fixture
def settings():
    """`kernelgate.toml`, as a dict."""
    return {"local": {"pools": ["cpu", "xpu"]}}


@pytest.fixture
def service(tmp_path, database_url, settings):
    configured = Settings.model_validate({**settings, "database": {"url": database_url}})
    service = Service(tmp_path / "home", configured, "http://testserver")
    yield service
    service.database.close()


@pytest.fixture(scope="session")
def built_apps():
    return []


@pytest.fixture
def client(service, built_apps):
    """No background task runs by itself: call `support.run_tasks`."""
    if not built_apps:  # Building the routes takes longer than most tests.
        built_apps.append(create_app(service))
    built_apps[0].state.service = service
    built_apps[0].state.claim_lines.clear()
    with TestClient(built_apps[0]) as client:
        yield client


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo")


@pytest.fixture
def clock(monkeypatch):
    moving = Clock()
    monkeypatch.setattr("kernelgate_service.core.clock.now", moving.now)
    return moving


@pytest.fixture
def worker(service, client):
    return ScriptedWorker(service, client)
