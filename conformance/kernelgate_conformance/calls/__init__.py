"""Calls from outside the suite, as cases: recordings, traced lines and examples. Private."""
