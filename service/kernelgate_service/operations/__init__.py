"""Metrics, pruning, backup and restore."""
