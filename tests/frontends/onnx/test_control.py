"""Branches, loops, sequences and local functions."""

import jax
import numpy as np
import pytest

import jaxops
from tests.frontends.onnx.support import assert_agree, onnxruntime_results, parse

X = np.float32([[1, -2], [3, 4], [0.5, 6]])
BRANCH = """g (float[n,2] x) => (float[n,2] y, int64 k) <float w = {3}, float zero = {0}> {
    total = ReduceSum<keepdims=0>(x)
    positive = Greater(total, zero)
    y, k = If(positive) <
        then_branch = a () => (float[n,2] p, int64 q) {
            p = Mul(x, w)
            q = Constant<value_int=8589934593>() },
        else_branch = b () => (float[n,2] r, int64 s) { r = Neg(x) s = Size(x) }> }"""
COUNTED = """g (float[n,2] x) => (float[2] y, float[n,2] all) <float[2] w = {0.5, 2}> {
    n = Shape<end=1>(x)
    y, all = Loop(n, "", w) <
        body = b (int64 i, bool c, float[2] h) => (bool d, float[2] k, float[2] o) {
        d = Identity(c)
        row = Gather(x, i)
        scaled = Mul(h, w)
        k = Add(scaled, row)
        o = Neg(k) }> }"""
WHILE = """g (float[n,2] x) => (float[n,2] y, int64 count)
    <float top = {100}, bool go = {1}, int64 big = {8589934592}, int64 most = {50}> {
    y, count = Loop(most, go, x, big) <
        body = b (int64 i, bool c, float[n,2] h, int64 m) => (bool d, float[n,2] k, int64 more) {
            k = Add(h, h)
            more = Add(m, i)
            largest = ReduceMax<keepdims=0>(k)
            d = Less(largest, top) }> }"""
GROWING = """g (float[n,2] x) => (float[m,2] y) <int64 trips = {2}> {
    y = Loop(trips, "", x) <body = b (int64 i, bool c, float[p,2] h) => (bool d, float[q,2] k) {
        d = Identity(c)
        k = Concat<axis=0>(h, x) }> }"""
SEQUENCE = """g (float[n,2] x) => (float[2,n] y) <int64 trips = {3}> {
    rows = SplitToSequence<keepdims=0>(x)
    empty = SequenceEmpty()
    full = Loop(trips, "", empty) <
        body = b (int64 i, bool c, seq(float[2]) h) => (bool d, seq(float[2]) k) {
            d = Identity(c)
            row = SequenceAt(rows, i)
            front = Constant<value_int=0>()
            k = SequenceInsert(h, row, front) }>
    rest = SequenceErase(full)
    mapped = SequenceMap(rest) <body = m (float[2] u) => (float[2] v) { v = Neg(u) }>
    y = ConcatFromSequence<axis=-1, new_axis=1>(mapped) }"""
SCAN = """g (float[3,2] x) => (float[3] y, float[3,2] all) <float[3] w = {1, 2, 3}> {
    y, all = Scan(w, x) <num_scan_inputs=1, scan_input_axes=[-1], scan_input_directions=[1],
        scan_output_axes=[1], scan_output_directions=[1],
        body = b (float[3] h, float[3] column) => (float[3] k, float[3] o) {
            k = Mul(h, column)
            o = Add(k, w) }> }"""
FUNCTIONS = """g (float[n,2] x) => (float[n,2] y) {
        a = local.twice<slope=0.5>(x)
        y = local.leak(a) }
    <domain: "local", opset_import: ["": 20, "local": 1]>
    twice <slope> (x) => (y) {
        a = local.leak<alpha: float = @slope>(x)
        y = Add(a, a) }
    <domain: "local", opset_import: ["": 20]>
    leak <alpha: float = 0.25> (x) => (y) { y = LeakyRelu<alpha: float = @alpha>(x) }"""
GRAPHS = {
    "branch": BRANCH,
    "counted": COUNTED,
    "while": WHILE,
    "growing": GROWING,
    "sequence": SEQUENCE,
    "scan": SCAN,
    "functions": FUNCTIONS,
}


@pytest.mark.parametrize("name", GRAPHS)
def test_agrees_with_onnxruntime(name):
    model = parse(GRAPHS[name])
    f = jaxops.from_onnx(model)
    expected = [onnxruntime_results(model, x) for x in (X, -X)]
    assert_agree([f(X), f(-X)], expected)
    assert_agree(jax.jit(lambda f, x: f(x))(f, X), expected[0])
    batched = jax.jit(jax.vmap(f))(np.stack([X, -X]))
    assert_agree(batched, [np.stack(each) for each in zip(*expected, strict=True)])


@pytest.mark.parametrize("name", ["branch", "counted", "scan"])
def test_gradient(name):
    model = parse(GRAPHS[name])
    f = jaxops.from_onnx(model)

    def theirs(x):
        return onnxruntime_results(model, x)[0].sum()

    # Each is linear in each element.
    expected = np.reshape(
        [theirs(X + e.reshape(3, 2)) - theirs(X) for e in np.eye(6, dtype="f")], (3, 2)
    )
    assert_agree(jax.jit(jax.grad(lambda x: f(x)[0].sum()))(X), expected)
    assert_agree(jax.grad(jax.jit(lambda x: f(x)[0].sum()))(X), expected)


def test_a_long_loop_is_not_unrolled():
    f = jaxops.from_onnx(parse(COUNTED))
    short, long = (len(jax.make_jaxpr(f)(np.ones((n, 2), "f")).eqns) for n in (3, 3000))
    assert short == long


def test_a_loop_that_never_runs():
    model, x = parse(COUNTED), X[:0]
    assert_agree(jaxops.from_onnx(model)(x), onnxruntime_results(model, x))


def test_a_shape_that_depends_on_a_hidden_condition_is_explained():
    f = jaxops.from_onnx(parse(BRANCH.replace("r = Neg(x)", "r = Transpose(x)")))
    assert f(-X)[0].shape == (2, 3)
    with pytest.raises(TypeError, match=r"If node .* branches give .* eagerly"):
        jax.jit(f)(X)


@pytest.mark.parametrize("name", ["branch", "counted"])
def test_the_tools_see_the_nodes_of_a_subgraph(name):
    f = jaxops.from_onnx(parse(GRAPHS[name]))
    assert {"Mul", "Neg"} <= {row.op for row in jaxops.explain(f, "310P")(X).rows}
    assert not jaxops.drift(f, precision_mode="force_fp16")(X).faults
