"""Finding a machine's cards, and telling whether they work."""
