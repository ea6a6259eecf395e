"""Small ONNX models for the tools' tests."""

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator


def graph(text, opset=18, **weights):
    """From ONNX's text syntax. Each node is named after its result."""
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]> g {text}')
    for node in model.graph.node:
        node.name = f"node_{node.output[0]}"
    for name, x in weights.items():
        x = np.asarray(x)
        x = x.astype(np.float32) if x.dtype == float else x
        model.graph.initializer.append(onnx.numpy_helper.from_array(x, name))
    return model


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def block(gain, opset=18):
    """A layer with an RMS norm. Its residual stream is about `gain` times its input."""
    return graph(
        """(float[n, 16] x) => (float[n, 16] y) {
            h = MatMul(x, up)  s = Pow(h, two)  m = ReduceMean(s, last)  e = Add(m, epsilon)
            r = Sqrt(e)  d = Div(h, r)  y = MatMul(d, down) }""",
        opset,
        up=normal(16, 16, seed=1) * np.float32(gain / 4),
        down=normal(16, 16, seed=2) / 4,
        two=2.0,
        epsilon=1e-12,
        last=[-1],
    )


def run(model, *args):
    """By ONNX's own evaluator, in which NumPy rounds each node's result to its type."""
    feeds = {value.name: x for value, x in zip(model.graph.input, args, strict=False)}
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, feeds)[0]


def error(actual, expected):
    return float(abs(np.float64(actual) - expected).max() / abs(expected).max())
