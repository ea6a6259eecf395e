"""Programs that were not written in JAX: ONNX graphs and PyTorch modules."""
