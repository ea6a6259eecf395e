"""`drift`: the steps of a JAX function whose rounding corrupts its result."""
