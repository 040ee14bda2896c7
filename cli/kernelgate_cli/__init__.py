"""The `kernelgate` command."""
