"""One package per framework: its adapter, and a table of calls per family of ops."""
