"""ONNX graphs as JAX functions. ONNX is an extra, and is imported only to load a model."""
