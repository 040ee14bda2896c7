"""The repositories that are served, and their git mirrors."""
