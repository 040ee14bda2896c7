"""Runs, jobs and attempts, how they move from state to state, and the fleet that runs them."""
