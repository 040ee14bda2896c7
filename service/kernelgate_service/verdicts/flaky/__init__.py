"""Tests that pass and fail on the same code: their record, and their quarantine."""
