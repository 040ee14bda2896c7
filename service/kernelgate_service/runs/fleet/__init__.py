"""Pools, their tokens and doorbells, and the workers that serve them."""
