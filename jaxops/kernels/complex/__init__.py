"""Numerics of complex functions on the CPU: float64 parts in, float64 parts out."""
