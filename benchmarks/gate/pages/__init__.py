"""How fast the dashboard answers with a large history behind it."""
