"""Convolutions: one normal form, the methods that compute it, and the ways to remove a dilation."""
