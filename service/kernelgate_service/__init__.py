"""The gate. Private: the public surface is its routes, configuration and commands."""
