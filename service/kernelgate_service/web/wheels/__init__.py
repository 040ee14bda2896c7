"""The wheels of green runs, as an index that pip reads."""
