"""One attempt, from its checkout to its delivery."""
