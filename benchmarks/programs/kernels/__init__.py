"""Programs that spend their time in the ops that have kernels: what the kernels can do."""
