"""Which ops a change needs, and how to share them among shards."""
