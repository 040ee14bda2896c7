"""The programs behind a `ctest` job.

They are copied to the job's folder and run on the job's own Python, 3.8 or newer, so they import
nothing of kernelgate's.
"""
