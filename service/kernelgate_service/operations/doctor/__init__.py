"""What `kernelgate doctor` looks at."""
