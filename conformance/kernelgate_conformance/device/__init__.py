"""The side that calls kernels. It runs on the vendor's interpreter, Python 3.9 or later.

Nothing here may import more than NumPy 1.26, the framework and this package.
"""
