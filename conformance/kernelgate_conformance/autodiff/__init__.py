"""Exact derivatives of the ops' references, each with a bound derived from its arithmetic."""
