import pytest

from service.tests.verdicts.world import World


@pytest.fixture
def verdict_settings():
    return {}


@pytest.fixture
def settings(verdict_settings):
    listed = [{"name": "acme/chip", "clone_url": "/nowhere"}]
    return {"repositories": listed, "verdicts": {"repeats": 4, "bisect": False, **verdict_settings}}


@pytest.fixture
def world(service):
    return World(service)


@pytest.fixture
def two_cards(service):
    return World(service, cards=("0", "1"))
