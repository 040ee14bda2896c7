"""Faulty and correct stand-ins for PyTorch's kernels, scored by the suite and by OpInfo."""
