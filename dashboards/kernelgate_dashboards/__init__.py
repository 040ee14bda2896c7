"""The pages. Private: the public surface is their addresses."""
