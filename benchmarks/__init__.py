"""Timings beside JAX, NumPy or SciPy, and PyTorch. See `docs/reference/benchmarks.md`."""
