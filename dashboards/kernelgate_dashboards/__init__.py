"""The dashboard: server-rendered pages over the queries that the API serves."""

from kernelgate_dashboards.site import mount

__all__ = ["mount"]
