"""Whose fault a failure is."""
