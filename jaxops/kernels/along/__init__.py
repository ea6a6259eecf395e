"""Kernels that work along axes: reductions, scans and sorts."""
