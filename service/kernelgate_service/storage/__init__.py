"""Logs, artifacts and reports."""
