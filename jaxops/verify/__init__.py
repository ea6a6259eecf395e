"""Measures the ops against their references, for `jaxops check`, the tests and the benchmark."""
