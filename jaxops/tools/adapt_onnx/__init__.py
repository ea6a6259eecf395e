"""`adapt_onnx`: a float32 ONNX graph in float16, but for the nodes that need more."""
