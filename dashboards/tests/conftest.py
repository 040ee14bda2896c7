"""One filled world for the tests that only read. Those that write start runs of their own."""

import os
from contextlib import ExitStack

import pytest

from dashboards.tests.world import served
from service.tests import servers

DATABASES = ["sqlite", *["postgres"] * bool(os.environ.get("KERNELGATE_TEST_POSTGRES"))]


def _filled(tmp_path_factory, database):
    with ExitStack() as stack:
        url = None
        if database == "postgres":
            url = stack.enter_context(servers.Postgres()).new_database()
        world = stack.enter_context(served(tmp_path_factory.mktemp("world"), url))
        world.fill()
        yield world


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    yield from _filled(tmp_path_factory, "sqlite")


@pytest.fixture(scope="session", params=DATABASES)
def each_world(request, tmp_path_factory):
    """The same world on each database."""
    if request.param == "sqlite":
        yield request.getfixturevalue("world")
    else:
        yield from _filled(tmp_path_factory, request.param)
