"""Everything said to and heard from GitHub."""
