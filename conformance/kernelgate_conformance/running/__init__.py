"""Runs a plan: its processes, its batches, its cache and its results. Private."""
