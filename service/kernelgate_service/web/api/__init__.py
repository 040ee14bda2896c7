"""The queries behind every page, and the routes that serve them as JSON."""
