"""A simulated history with known truth, replayed through the real verdict code and database."""
