"""Checks the known defects against mpmath and exact arithmetic."""
