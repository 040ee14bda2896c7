from conformance.tests.example_plugin import built_plugin, on_plugin
from conformance.tests.toy_runs import conform

__all__ = ["built_plugin", "conform", "on_plugin"]
