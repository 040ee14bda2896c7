"""Benchmarks of the conformance suite and the command."""
