"""One walk over a jaxpr, with `explain` and `drift` on top of it."""
