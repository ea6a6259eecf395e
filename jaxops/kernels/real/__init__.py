"""Numerics of real functions on the CPU, in the two forms that `Function` describes."""
