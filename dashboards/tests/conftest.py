"""One filled world for the tests that only read. Those that write start runs of their own."""

import os

import pytest

from dashboards.tests.world import served

DATABASES = ["sqlite", *["postgres"] * bool(os.environ.get("KERNELGATE_TEST_POSTGRES"))]


def _filled(tmp_path_factory, database_url=None):
    with served(tmp_path_factory.mktemp("world"), database_url) as world:
        world.fill()
        yield world


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    yield from _filled(tmp_path_factory)


@pytest.fixture(scope="session", params=DATABASES)
def each_world(request, tmp_path_factory):
    """The same world on each database."""
    if request.param == "sqlite":
        yield request.getfixturevalue("world")
    else:
        yield from _filled(tmp_path_factory, request.getfixturevalue("postgres").new_database())
