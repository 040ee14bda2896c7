"""Runs jobs through the production stack while parts of it are killed, and audits the rest."""
