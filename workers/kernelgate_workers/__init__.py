"""Runs jobs on a vendor's machine. Private: the public surface is the `kernelgate` command."""
