"""Benchmarks of the service and its workers."""
