"""Running a job of a service again on this machine, for `kernelgate repro --job`."""
