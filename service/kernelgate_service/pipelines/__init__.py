"""`.kernelgate.yml`: reading it, and deciding which jobs a trigger gets."""
