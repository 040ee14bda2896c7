from conformance.tests.toy_runs import conform

__all__ = ["conform"]
