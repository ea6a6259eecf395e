"""Timings beside jax.numpy, NumPy or SciPy, and PyTorch. `docs/speed.md` gives the method."""
