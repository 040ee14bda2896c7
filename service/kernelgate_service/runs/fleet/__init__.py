"""Pools, their tokens, and the workers that serve them."""
