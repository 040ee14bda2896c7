"""The op-conformance suite. It needs no service, database or broker."""
