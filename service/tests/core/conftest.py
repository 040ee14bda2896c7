import pytest

from service.tests.support import ScriptedWorker


@pytest.fixture
def worker(service, client):
    return ScriptedWorker(service, client)
