import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxops
from tests.graphs import block, error, graph, normal, run

X, OTHER = normal(4, 16), normal(4, 16, seed=5)


def converted(model, *args, soc=None, **options):
    before = model.SerializeToString()
    plan = jaxops.adapt_onnx(model, soc, **options)(*args)
    onnx.checker.check_model(plan.model, full_check=True)
    assert model.SerializeToString() == before
    assert plan.model.graph.input == model.graph.input
    assert plan.model.graph.output == model.graph.output
    return plan


def reasons(plan):
    return {row.node.removeprefix("node_"): row.reason for row in plan.wide}


def test_a_sound_graph_is_all_float16_with_a_cast_at_each_end():
    plan = converted(block(1), X, soc="310p")
    assert (plan.ok, plan.wide, plan.mode.name) == (True, [], "force_fp16")
    casts = [i for i, node in enumerate(plan.model.graph.node) if node.op_type == "Cast"]
    assert casts == [0, 8]
    types = {onnx.numpy_helper.to_array(x).dtype.name for x in plan.model.graph.initializer}
    assert types == {"float16", "int64"}
    assert "would do as well" in str(plan)
    assert not np.isnan(run(plan.model, 0 * X)).any()  # the epsilon has not become zero


def test_squares_that_overflow_stay_wide_and_the_products_do_not():
    model = block(500)
    plan = converted(model, X, soc="310p")
    assert reasons(plan) == dict.fromkeys("smer", "range")
    assert plan.ok
    assert plan.error_before > 0.5
    assert plan.error == pytest.approx(error(run(plan.model, X), run(model, X)), rel=0.5)
    assert error(run(plan.model, OTHER), run(model, OTHER)) < 0.003
    assert plan.mode.name == "allow_fp32_to_fp16"


@pytest.mark.parametrize("bias", ["", ", b"])
def test_a_product_too_large_for_a_float16_chip_is_scaled(bias):
    text = "(float[n, 16] x) => (float[n, 16] y) { y = Gemm(x, w%s) }" % bias  # noqa: UP031
    model = graph(text, w=normal(16, 16) * 3e4, b=normal(16) * 1e5)
    plan = converted(model, X, soc="310p")
    assert (plan.scaled, plan.ok) == (["node_y"], True)
    assert "Gemm" not in {row.op for row in plan.wide}
    assert error(run(plan.model, OTHER), run(model, OTHER)) < 0.003
    assert reasons(converted(model, X, soc="A2")) == {"y": "range"}


def test_the_search_finds_a_cancellation():
    model = graph(
        """(float[n, 16] x) => (float[n, 16] y) {
            t = Tanh(x)  a = Add(t, big)  b = Sub(a, big)  y = Sigmoid(b) }""",
        big=1000.0,
    )
    plan = converted(model, X)
    assert reasons(plan) == {"a": "error", "b": "error"}
    assert error(run(plan.model, OTHER), run(model, OTHER)) < 0.002 < plan.error_before
    assert not converted(model, X, tolerance=0.5).wide


def test_positions_stay_wide_though_the_example_is_short():
    model = graph(
        """(float[n] x, int64[n] i) => (float[n] y) {
            p = Cast<to=1>(i)  a = Mul(p, rate)  s = Sin(a)  y = Mul(x, s) }""",
        rate=0.5,
    )
    plan = converted(model, X[0], np.arange(16))
    assert reasons(plan) == dict.fromkeys("pas", "count")
    late = X[0], np.arange(16) + 70_001
    assert error(run(plan.model, *late), run(model, *late)) < 0.002


@pytest.mark.parametrize("low", [-1e4, -1e9, np.finfo(np.float32).min, -np.inf])
def test_a_mask_needs_no_wide_node(low):
    model = graph(
        """(float[n, 16] x, bool[n, 16] keep) => (float[n, 16] y) {
            m = Where(keep, zero, low)  s = Add(x, m)  y = Softmax(s) }""",
        zero=0.0,
        low=float(low),
    )
    plan = converted(model, X, OTHER > 0)
    assert (plan.wide, plan.ok) == ([], True)
    assert error(run(plan.model, X, OTHER > 0), run(model, X, OTHER > 0)) < 0.003


def test_a_branch_that_was_not_taken_stays_wide():
    model = graph(
        """(float[n, 16] x, bool c) => (float[n, 16] y) {
            h = Relu(x)
            y = If(c) <then_branch = t () => (float[n, 16] out) { out = Neg(h) },
                       else_branch = e () => (float[n, 16] out) { out = Mul(h, big) }> }""",
        big=6e4,
    )
    plan = converted(model, X, np.array(True))
    assert [(row.op, row.reason) for row in plan.wide] == [("Mul", "not_run")]
    for c in (np.array(True), np.array(False)):
        assert error(run(plan.model, X, c), run(model, X, c)) < 0.002


def test_the_body_of_a_loop_is_measured_in_every_turn():
    model = graph(
        """(float[4, 16] x) => (float[4, 16] y) {
            y = Loop(turns, yes, x) <body = b (int64 i, bool c, float[4, 16] h)
                => (bool d, float[4, 16] g) { d = Identity(c)  g = Mul(h, ten) }> }""",
        turns=6,
        yes=True,
        ten=10.0,
    )
    plan = converted(model, X)
    assert [(row.op, row.reason) for row in plan.wide] == [("Mul", "range")]
    assert plan.ok


def test_labels_are_judged_by_the_scores_before_them():
    model = graph(
        """(float[n, 16] x) => (int64[n, 1] y) {
            a = Add(x, big)  b = Sub(a, big)  y = ArgMax<axis=1>(b) }""",
        big=1000.0,
    )
    clear = X + 10 * np.eye(4, 16, dtype=np.float32)
    assert reasons(converted(model, clear)) == {"a": "error", "b": "error"}


_STEPS = ["Tanh({0})", "Mul({0}, {1})", "Add({0}, {1})", "Mul({0}, big)", "Softmax({0})"]
_STEPS += ["Where(keep, {0}, {1})", "CastLike({0}, {1})", "Cast<to=1>({0})", "MatMul({0}, w)"]


@settings(max_examples=12)
@given(st.lists(st.tuples(st.sampled_from(_STEPS), st.integers(0, 5)), min_size=2, max_size=6))
def test_a_generated_graph_is_valid_and_as_accurate_as_reported(steps):
    nodes = " ".join(
        f"t{i + 1} = {step.format(f't{i}', f't{min(j, i)}')}" for i, (step, j) in enumerate(steps)
    )
    text = f"(float[n, 16] t0) => (float[n, 16] t{len(steps)}) {{ {nodes} }}"
    model = graph(text, big=300.0, w=normal(16, 16), keep=X > 0)
    plan = converted(model, X)
    assert plan.ok
    assert error(run(plan.model, X), run(model, X)) <= 2 * plan.error + 0.002


def test_the_opset_is_lowered_only_where_no_node_changes():
    plan = converted(block(1, opset=20), X, soc="A2")
    assert (plan.model.opset_import[0].version, plan.ok) == (18, True)
    assert converted(block(1, opset=20), X).opset == 20
    plan = converted(graph("(float[n, 16] x) => (float[n, 16] y) { y = Gelu(x) }", 20), X, soc="A2")
    assert (plan.opset, plan.ok, plan.unknown[-1].op) == (20, False, "Gelu")


@pytest.mark.parametrize("x", [0 * X, np.nan * X, X[:0]])
def test_inputs_that_check_nothing_are_no_pass(x):
    plan = converted(block(1), x)
    assert plan.unchecked
    assert not plan.ok


@pytest.mark.parametrize("loud", [0, 3, 12])
def test_a_common_token_that_the_example_lacks_does_not_overflow(loud):
    table = normal(1000, 16)
    table[loud] *= 1000
    model = graph(
        """(int64[4, 16] ids) => (float[4, 16, 16] y) {
            e = Gather(table, ids)  s = Mul(e, e)  y = Sqrt(s) }""",
        table=table,
    )
    ids = np.arange(100, 164).reshape(4, 16)
    plan = converted(model, ids)
    assert error(run(plan.model, ids - 100), run(model, ids - 100)) < 0.002


def test_a_local_function_keeps_its_default_attribute():
    model = graph(
        """(float[n, 16] x) => (float[n, 16] y) { h = own.Leaky(x)  y = own.Leaky<slope=0.25>(h) }
        <domain: "own", opset_import: ["": 18]>
        Leaky <slope: float = 0.5> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }"""
    )
    model.opset_import.add(domain="own", version=1)
    plan = converted(model, X)
    assert plan.ok
    assert error(run(plan.model, X), np.where(X < 0, X / 8, X)) < 0.002


def test_scores_are_judged_apart_from_the_large_boxes_beside_them():
    model = graph(
        """(float[n, 16] x) => (float[32, n] y) {
            boxes = Mul(x, big)  a = Add(x, big)  scores = Sub(a, big)
            both = Concat<axis=1>(boxes, scores)  y = Transpose(both) }""",
        big=1000.0,
    )
    assert error(run(converted(model, X).model, OTHER)[16:], run(model, OTHER)[16:]) < 0.002


_LONG = np.ones(5001, bool)
_LATE = np.eye(1, 5002, 5001, np.float32)[0]


@pytest.mark.parametrize(
    ("text", "example", "other"),
    [
        (
            "(bool[n] m) => (float[n] y) { k = Cast<to=1>(m) c = CumSum(k, axis) y = Sin(c) }",
            [_LONG[:16]],
            [_LONG],
        ),
        (
            """(float[n] x) => (float[2] y) {
                v, i = TopK(x, one)  f = Cast<to=1>(i)  y = Concat<axis=0>(v, f) }""",
            [X[0]],
            [_LATE],
        ),
        (
            """(float[n] x) => (float[n] y) {
                r = Relu(x)  i = Cast<to=7>(r)  e = Mod(i, seven)  y = Cast<to=1>(e) }""",
            [np.float32([1, 5, 700])],
            [np.float32([2049, 3001, 4097])],
        ),
        (
            """(float[16] x, bool[16] m) => (float[16] y) {
                a = Where(m, x, low)  e = Less(a, edge)  y = Where(e, x, a) }""",
            [X[0], _LONG[:16]],
            [X[0], X[1] > 0],
        ),
        (
            "(float[16] x, float[16] m) => (float[16] y) { a = Add(x, m) y = Softmax(a) }",
            [X[0], np.float32(X[1] > 0) * np.float32(-1e9)],
            [X[0], np.full(16, -1e9, np.float32)],
        ),
    ],
)
def test_counts_and_masks_hold_for_inputs_unlike_the_example(text, example, other):
    model = graph(text, axis=0, one=[1], seven=7, low=-1e9, edge=-1e8)
    plan = converted(model, *example)
    np.testing.assert_allclose(run(plan.model, *other), run(model, *other), 0, 0.005)


@pytest.mark.parametrize(
    "ending",
    [
        "k = Less(p, end)  y = Cast<to=1>(k)",
        "r = Round(end)  e = Cast<to=7>(r)  k = Less(i, e)  y = Cast<to=1>(k)",
        "d = Sub(end, p)  y = Sigmoid(d)",
    ],
)
def test_a_relative_length_masks_a_long_input_exactly(ending):
    model = graph(
        f"""(int64[n] i, float[1] share) => (float[n] y) {{
            s = Shape(i)  size = Cast<to=1>(s)  part = Mul(share, two)  end = Mul(part, size)
            p = Cast<to=1>(i)  {ending} }}""",
        two=2.0,
    )
    plan = converted(model, np.arange(16), np.float32([0.25]))
    long = np.arange(80_000), np.float32([0.4321])
    np.testing.assert_allclose(run(plan.model, *long), run(model, *long), 0, 0.005)


@pytest.mark.parametrize("guard", ["Add", "Max"])
@pytest.mark.parametrize("epsilon", [1e-6, [[1e-8]] * 4, [[1e-9], [1e-8], [1e-7], [1e-6]]])
@pytest.mark.parametrize(
    "use",
    ["y = Div(x, d)", "r = Reciprocal(d)  y = Mul(x, r)", "q = Mul(d, d)  y = Div(x, q)"],
)
def test_an_epsilon_guards_a_zero_row_that_the_example_lacks(guard, epsilon, use):
    model = graph(
        f"""(float[4, 16] x) => (float[4, 16] y) {{
            s = ReduceL1(x, axes)  d = {guard}(s, epsilon)  {use} }}""",
        axes=[1],
        epsilon=np.float32(epsilon),
    )
    np.testing.assert_array_equal(run(converted(model, X).model, 0 * X), 0 * X)


@pytest.mark.parametrize("reduction", ["add", "mul", "min", "max"])
def test_onnxruntime_runs_a_scatter_that_combines(reduction):
    model = graph(
        f"""(float[4, 16] x) => (float[4, 16] y) {{
            t = Tanh(x)  y = ScatterND<reduction="{reduction}">(x, rows, t) }}""",
        rows=[[0], [1], [1], [3]],
    )
    sessions = (
        onnxruntime.InferenceSession(each.SerializeToString())
        for each in (converted(model, X).model, model)
    )
    assert error(*(session.run(None, {"x": OTHER})[0] for session in sessions)) < 0.002


def test_an_input_with_a_default_stays_an_input():
    text = "(float[n, 16] x, float[16] w) => (float[n, 16] y) { h = Mul(x, w)  y = Add(h, b) }"
    model = graph(text, w=X[0], b=X[1])
    plan = converted(model, X)
    assert error(run(plan.model, X, X[2]), run(model, X, X[2])) < 0.002


def test_a_small_column_is_judged_at_its_own_scale():
    model = graph(
        """(float[n, 16] x) => (float[n, 16] y) {
            a = Add(x, offset)  b = Sub(a, offset)  y = Mul(b, scale) }""",
        offset=3000.0 * (np.arange(16) == 0),
        scale=np.where(np.arange(16) == 0, 0.01, 640),
    )
    x = normal(16, 16)
    assert error(run(converted(model, x).model, x)[:, 0], run(model, x)[:, 0]) < 0.002
