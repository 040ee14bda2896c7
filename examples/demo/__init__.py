"""`make demo`: a pull request with a kernel bug goes through the gate, for real."""
