"""`explain`, `drift` and `diverge` on ONNX models."""

import numpy as np
import onnx
import pytest

import jaxops
from tests.graphs import block, graph, normal

X = normal(4, 16)


def exported():
    """With what PyTorch's exporter records of the node that squares."""
    model = block(500)
    trace = (
        'File "model/net.py", line 12, in forward\n    variance = h.pow(2)\n'
        'File "/env/site-packages/torch/_tensor.py", line 40, in pow\n    return f(x)'
    )
    notes = {"stack_trace": trace, "name_scopes": "['', 'layers.0', 'layers.0.norm', 'pow_1']"}
    for key, value in notes.items():
        model.graph.node[1].metadata_props.add(key=f"pkg.torch.onnx.{key}", value=value)
    return model


def test_explain_names_each_node_and_needs_no_arguments():
    report = jaxops.explain(exported(), "310p")()
    assert {(row.op, row.module) for row in report.refused} == {
        ("MatMul", "node_h"),
        ("MatMul", "node_y"),
    }
    assert "force_fp16" in report.refused[0].advice
    (row,) = (row for row in report.rows if row.op == "Pow")
    assert (row.module, row.source, row.symbolic) == ("layers.0.norm/node_s", "net.py:12", True)
    sized = jaxops.explain(jaxops.from_onnx(exported()), "310p")(X)
    assert {row.elements for row in sized.rows if row.op == "Pow"} == {64}


def test_explain_names_what_the_parser_lacks_and_the_opset_to_use():
    text = "(float[4] x) => (float[4] y) { a = Relu(x)  b = Gelu(a)  y = com.acme.Thing(b) }"
    model = graph(text, 20)
    model.opset_import.add(domain="com.acme", version=1)
    advice = {row.op: row.advice for row in jaxops.explain(model, "A2")().unknown if row.advice}
    assert advice.keys() == {"the graph", "Gelu", "Thing"}
    assert all("opset 18" in advice[op] for op in ("the graph", "Gelu"))
    jaxops.explain(block(1), "A2")().check()


def test_explain_leaves_out_what_a_compiler_folds_and_applies_limits():
    model = graph(
        """(float16[1, 1, 3, 3, 200] x) => (float16[1, 1, ?, ?, ?] y, double[5] z) {
            y = Conv<strides=[1, 1, 64]>(x, w)  s = Shape(x)  d = Cast<to=11>(s)  z = Tan(d) }""",
        w=np.ones((1, 1, 3, 3, 3), np.float16),
    )
    (row,) = jaxops.explain(model, "310p")().rows
    assert (row.op, row.engine) == ("Conv", "refused")
    assert "stride of 64" in row.reason


def test_drift_judges_a_float32_file_as_a_precision_mode_runs_it():
    assert not jaxops.drift(exported())(X).faults
    (fault,) = jaxops.drift(exported(), precision_mode="force_fp16")(X).faults
    assert (fault.op, fault.cause, fault.dtype) == ("pow", "infinity", "float16")
    assert (fault.module, fault.code) == ("layers.0.norm/node_s", "variance = h.pow(2)")
    assert not jaxops.drift(exported(), precision_mode="force_fp32", soc="310p")(X).faults
    with pytest.raises(ValueError, match="Name the chip"):
        jaxops.drift(exported(), precision_mode="force_fp32")(X)


def test_drift_blames_a_clipped_weight_and_not_a_clipped_mask():
    model = graph(
        """(float[4, 16] x, bool[4, 16] keep) => (float[4, 16] y) {
            h = Mul(x, w)  m = Where(keep, h, low)  y = Softmax(m) }""",
        w=np.full(16, 2e5),
        low=float(np.finfo(np.float32).min),
    )
    report = jaxops.drift(model, precision_mode="force_fp16")(X * 1e-4 / 4 + 1e-4, X > -1)
    assert {fault.module for fault in report.faults} == {"node_h"}
    assert "peaks at 200,000" in report.faults[0].advice


def test_diverge_finds_the_node_in_which_two_files_part(tmp_path):
    other = block(1)
    other.graph.node[4].op_type = "Abs"
    onnx.save(block(1), tmp_path / "golden.onnx")
    found = jaxops.diverge(tmp_path / "golden.onnx", other)(X)
    assert "node_r" in str(found.first)
    assert jaxops.diverge(tmp_path / "golden.onnx", block(1))(X).first is None


def test_drift_does_not_blame_a_convolution_for_its_weights_overflow():
    text = "(float[1, 2, 4] x) => (float[1, 2, 4] y) { y = Conv<pads=[1, 1]>(x, w) }"
    model, x = graph(text, w=normal(2, 2, 3) * 1e5), normal(1, 2, 4) / 100
    report = jaxops.drift(model, precision_mode="force_fp16")(x)
    assert {fault.op for fault in report.faults} == {"astype"}


@pytest.mark.parametrize(
    "nodes", ["y = Relu(absent)", "z = Relu(x)", "y = Add(x)", "y = Add(x, n)"]
)
def test_explain_does_not_pass_a_damaged_graph(nodes):
    with pytest.raises(ValueError, match="damaged"):
        jaxops.explain(graph(f"(float[4] x) => (float[4] y) {{ {nodes} }}", n=1), "A2")()


def test_a_shape_that_depends_on_data_is_refused_with_what_to_do():
    with pytest.raises(TypeError, match=r"NonZero node 'node_y'.*adapt_onnx"):
        jaxops.drift(graph("(float[16] x) => (int64[1, n] y) { y = NonZero(x) }"))(X[0])
