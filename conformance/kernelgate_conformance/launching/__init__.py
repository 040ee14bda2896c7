"""Starts the process that calls kernels, under a variant's settings. Private."""
