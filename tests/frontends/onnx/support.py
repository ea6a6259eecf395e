"""Small models, and what onnxruntime makes of them."""

import jax
import numpy as np
import onnx
import onnxruntime


def parse(text, opset=20):
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
    return onnx.parser.parse_model(header + text)


def onnxruntime_results(model, *inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [value.name for value in session.get_inputs()]
    return session.run(None, dict(zip(names, map(np.asarray, inputs), strict=True)))


def assert_agree(found, expected):
    """Floats may differ as two orders of summing do. All else is exact, types and shapes too."""
    for ours, theirs in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        ours, theirs = np.asarray(ours), np.asarray(theirs)
        if theirs.dtype.kind == "f":
            tolerance = 2e-3 if theirs.dtype == np.float16 else 2e-5
            largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
            np.testing.assert_allclose(ours, theirs, 0, tolerance * float(largest), strict=True)
        else:
            np.testing.assert_array_equal(ours, theirs, strict=True)
