"""One module per family, each defining FAMILY and OPS. Those named _x hold shared helpers."""
