import pytest

from conformance.tests.toy_runs import conform

__all__ = ["conform"]


@pytest.fixture(autouse=True)
def _no_cache(monkeypatch):
    monkeypatch.setenv("KERNELGATE_CACHE", "off")
