"""Runs started by hand, with no GitHub."""
