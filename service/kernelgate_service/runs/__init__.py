"""A run, its jobs and their attempts, and how they move from state to state."""
