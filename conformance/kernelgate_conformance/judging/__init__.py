"""Error bounds, the words for a failure, and the search for a smaller call. Private."""
