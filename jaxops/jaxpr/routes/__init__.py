"""Where a chip would run the steps of a jaxpr."""
