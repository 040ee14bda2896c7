"""The repositories that are served: fetching them, their privacy and their pull requests."""
