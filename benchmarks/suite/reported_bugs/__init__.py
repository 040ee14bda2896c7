"""Kernel bugs that people reported in public, each modelled as a fault."""
