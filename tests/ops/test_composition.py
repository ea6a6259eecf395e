"""Whatever works with an op's counterpart in JAX works with the op, and gives the same result."""

import inspect
import itertools
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import checkify, jet, pallas, sparse
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import jaxops
from jaxops.opinfo import samples
from jaxops.opinfo.database import INFOS
from jaxops.opinfo.errors import quietly
from tests.support import (
    ONE_OF_EACH_KIND,
    all_others,
    each_kind,
    each_op,
    host_operands,
    mesh_of,
    python,
    succeeds,
    usual_dtype,
)

SHAPE = (4, 4)
# The ops whose counterparts JAX can transpose.
LINEAR = (
    *("add", "astype", "broadcast_to", "concatenate", "conj", "cross", "cumsum", "cumulative_sum"),
    *("divide", "dot", "fft.rfft", "imag", "linalg.solve", "linalg.solve_triangular"),
    *("linspace", "matmul", "mean", "multiply", "negative", "outer", "pad", "real", "roll"),
    *("split", "stack", "subtract", "sum", "tile", "trace", "transpose", "tril", "triu", "where"),
    *("clip", "full_like", "ones_like", "zeros_like"),  # which ignore an operand
)


def has_counterpart(op):
    return op.counterpart is not None


def takes_floats(op):
    return "float32" in op.takes


def assert_alike(ours, theirs, label):
    assert jax.tree.structure(ours) == jax.tree.structure(theirs), label
    for x, y in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        assert (x.shape, x.dtype) == (y.shape, y.dtype), label
        tolerance = 0.05 if x.dtype == jnp.bfloat16 else 1e-3
        x, y = np.asarray(x, complex), np.asarray(y, complex)
        np.testing.assert_allclose(x, y, tolerance, tolerance, err_msg=str(label))


def assert_as_counterpart(op, uses):
    """Each use is `(use, *arrays)`, and calls `use(function, *arrays)`. One program runs them."""
    working = {
        label: (use, xs)
        for label, (use, *xs) in uses.items()
        if succeeds(partial(use, op.counterpart), *xs)
    }
    assert working, f"JAX's {op.name} works in none of these uses, so nothing is compared."
    arrays = [xs for _, xs in working.values()]

    def run(function, arrays):
        return [use(function, *xs) for (use, _), xs in zip(working.values(), arrays, strict=True)]

    with quietly():
        ours, theirs = (jax.jit(partial(run, f))(arrays) for f in (op.function, op.counterpart))
    for label, *results in zip(working, ours, theirs, strict=True):
        assert_alike(*results, label)


# Each of these takes a function of arrays, and its arguments.


def transposed(unknown, f, *xs):
    def linear(*values):
        given = dict(zip(unknown, values, strict=True))
        return f(*(given.get(i, x) for i, x in enumerate(xs)))

    result = jax.eval_shape(f, *xs)
    cotangent = jnp.linspace(1, 2, result.size).reshape(result.shape).astype(result.dtype)
    return jax.linear_transpose(linear, *(xs[i] for i in unknown))(cotangent)


def taylor(f, *xs):
    """Of magnitudes: JAX's rule for `fmod` has the sign of `remainder`."""
    return jet.jet(f, tuple(map(abs, xs)), [[jnp.ones_like(x), x / 16] for x in xs])


def sparsified(f, x, *others):
    result = sparse.sparsify(f)(sparse.BCOO.fromdense(x.at[0].set(0), nse=x.size), *others)
    return result.todense() if isinstance(result, sparse.BCOO) else result


def in_pallas(f, *xs):
    def kernel(*refs):
        refs[-1][...] = f(*(ref[...] for ref in refs[:-1]))

    return pallas.pallas_call(kernel, jax.eval_shape(f, *xs), interpret=True)(*xs)


def through(transformation, example):
    return lambda function, *xs: transformation(partial(example, function), *xs)


@each_kind(lambda op: op.name in LINEAR, long=all_others)
def test_linear_transpose(op):
    positions = [(i,) for i in range(op.arity)] + [tuple(range(op.arity))] * (op.arity > 1)
    dtypes = [dtype for dtype in ("float32", "bfloat16", "complex64") if dtype in op.takes]
    if op.name.startswith("linalg."):  # LAPACK has no half types
        dtypes.remove("bfloat16")
    uses = {
        (i, dtype, unknown): (
            through(partial(transposed, unknown), example),
            *host_operands(op, SHAPE, dtype),
        )
        for (i, example), dtype, unknown in itertools.product(
            enumerate(op.examples), dtypes, positions
        )
    }
    assert_as_counterpart(op, uses)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "complex64"])
@pytest.mark.parametrize(
    "linear",
    [
        lambda x: jaxops.lerp(x, 2 * x, 0.75),
        lambda x: jaxops.lerp(0, 2, x),
        lambda x: jaxops.addcmul(x, x, 3, value=2),
        lambda x: jaxops.addcdiv(x, x, 4),
        lambda x: jaxops.div_no_nan(x, jnp.array([0, 1, 2, 4], x.dtype)),
        lambda x: jaxops.mul_no_nan(x, jnp.array([0, 1, 2, 4], x.dtype)),
    ],
)
def test_linear_ops_without_a_counterpart_transpose(linear, dtype):
    basis = np.eye(4, dtype=jnp.dtype(dtype))
    columns = jax.vmap(lambda y: jax.linear_transpose(linear, basis[0])(y)[0])
    backward, forward = jax.jit(lambda x: (columns(x).T, jax.vmap(linear)(x)))(basis)
    np.testing.assert_array_equal(backward, forward)


@pytest.mark.parametrize(
    "within",
    [
        lambda f: f,
        jax.vmap,
        jax.checkpoint,
        lambda f: partial(jax.lax.cond, True, f, jnp.negative),
        lambda f: jax.shard_map(f, mesh=mesh_of(), in_specs=P("x"), out_specs=P("x")),
    ],
    ids=["alone", "vmap", "checkpoint", "cond", "shard_map"],
)
def test_an_array_made_like_a_linear_operand_is_a_constant(within):
    def linear(x):
        factor = jaxops.ones_like(x) + jaxops.zeros_like(x) + jaxops.imag(x)
        return jaxops.where(jaxops.ones_like(x, bool), x * factor / jaxops.full_like(x, 4), -x)

    x = np.arange(4, dtype=np.float32)
    assert jax.jit(jax.linear_transpose(within(linear), x))(x)[0].tolist() == (x / 4).tolist()


def test_a_linear_solver_and_a_custom_derivative_transpose_ops():
    b = jnp.arange(4.0)
    x, _ = jax.jit(partial(jax.scipy.sparse.linalg.gmres, lambda v: v + jaxops.mean(v)))(b)
    np.testing.assert_allclose(x, np.linalg.solve(np.eye(4) + 0.25, b), 1e-5, 1e-5)

    def linear(v):
        return jaxops.sum(jaxops.divide(jaxops.cumsum(jaxops.astype(v, "bfloat16")), 4))

    f = jax.custom_jvp(linear)
    f.defjvp(lambda x, dx: (f(*x), linear(*dx)))
    assert jax.jit(jax.grad(f))(b).tolist() == [1, 0.75, 0.5, 0.25]


@each_kind(has_counterpart)
@pytest.mark.long
def test_experimental_interpreters(op):
    xs = host_operands(op, SHAPE)
    uses = {f.__name__: (through(f, op.examples[0]), *xs) for f in (taylor, sparsified, in_pallas)}
    if op.result(np.dtype(usual_dtype(op))).kind == "c":  # Pallas has no complex buffers
        del uses["in_pallas"]
    assert_as_counterpart(op, uses)


def test_sparsify_may_be_imported_first_or_last():
    call = "print(sparse.sparsify(jaxops.sin)(sparse.eye(2)).nse)"
    imports = ["import jaxops", "from jax.experimental import sparse"]
    for order in (imports, imports[::-1]):
        assert python("; ".join([*order, call])).stdout == "2\n"


def is_finite(x):
    return np.isfinite(np.asarray(x, complex)).all()


@each_kind(takes_floats, long=all_others)
def test_debugging_flags_raise_for_a_nan_or_infinite_result_and_only_then(op):
    special = np.resize(samples.special_values("float32")[:-1], SHAPE)  # NaN is the last
    usual = host_operands(op, SHAPE)
    arrays = itertools.cycle((special, special.T, -special))
    hard = [kind.prepare(x) for kind, x in zip(op.inputs, arrays, strict=False)]
    for xs in (usual, hard):
        xs = list(map(jnp.asarray, xs))
        result = np.asarray(op.sample(*xs), complex)
        for flag, found in ((jax.debug_nans, np.isnan), (jax.debug_infs, np.isinf)):
            with flag(True), jax.disable_jit(xs[0].size and flag is jax.debug_nans):
                if found(result).any():
                    with pytest.raises(FloatingPointError):
                        op.sample(*xs)
                else:
                    op.sample(*xs)


@each_kind(lambda op: has_counterpart(op) and takes_floats(op))
def test_checkify_finds_a_nan_where_it_does_in_the_counterpart(op):
    usual = host_operands(op, SHAPE)
    spoilt = [
        np.where(np.arange(x.size).reshape(x.shape) == 5, np.float32("nan"), x) for x in usual
    ]
    checked = (
        checkify.checkify(partial(op.examples[0], f), checkify.float_checks)
        for f in (op.function, op.counterpart)
    )
    ours, theirs = map(jax.jit, checked)
    assert ours(*usual)[0].get() is None or theirs(*usual)[0].get()
    error, result = ours(*spoilt)
    assert error.get() or not (theirs(*spoilt)[0].get() and np.isnan(result).any())


def gradient_if_any(f, *xs):
    result = jax.eval_shape(f, *xs)
    if not all(jnp.issubdtype(x.dtype, jnp.inexact) for x in (result, *xs)):
        return f(*xs)
    result, pull = jax.vjp(f, *xs)
    return result, pull(result)


SECOND_ARGUMENTS = {"quantile": 0.3, "nanpercentile": 30, "partition": 1, "roll": 1}


def takes_an_array_and_an_axis(op):
    parameters = inspect.signature(op.function).parameters
    required = [p for p in parameters.values() if p.default is p.empty]
    return "axis" in parameters and op.arity == len(required) == 1


@each_kind(
    lambda op: op.name in SECOND_ARGUMENTS or (op.counterpart and takes_an_array_and_an_axis(op)),
    long=all_others,
)
def test_the_gradient_along_each_axis(op):
    more = [SECOND_ARGUMENTS[op.name]] if op.name in SECOND_ARGUMENTS else []

    def along(axis, f, x):
        return gradient_if_any(lambda x: f(x, *more, axis=axis), x)

    (x,) = host_operands(op, (2, 3, 4))
    assert_as_counterpart(op, {axis: (partial(along, axis), x / 4) for axis in (1, 2, (0, 2))})


def may_have_a_symbolic_gradient(op):
    """JAX's own `prod` has none."""
    return op.counterpart and op.arity and not op.elementwise and op.name != "prod"


@pytest.mark.long
@each_op(lambda op: takes_floats(op) and may_have_a_symbolic_gradient(op))
def test_the_gradient_exports_with_a_symbolic_shape(op):
    """Along an axis of a matrix, and over a batch, which is all that JAX's `linalg` allows."""
    (n,) = jax.export.symbolic_shape("n")
    batch = [jax.ShapeDtypeStruct((n, *x.shape), x.dtype) for x in host_operands(op, SHAPE)]
    rows = [jax.ShapeDtypeStruct((n, 4), np.float32)] * op.arity

    def mapped(f, *xs):
        return gradient_if_any(jax.vmap(f), *xs)

    uses = [(through(gradient_if_any, example), rows) for example in op.examples]
    uses = [(use, xs) for use, xs in uses if succeeds(partial(use, op.counterpart), *xs)]
    for use, xs in uses or [(through(mapped, op.examples[0]), batch)]:
        ours = jax.export.export(jax.jit(partial(use, op.function)))(*xs).out_avals
        theirs = jax.tree.leaves(jax.eval_shape(partial(use, op.counterpart), *xs))
        assert [(y.shape, y.dtype) for y in ours] == [(y.shape, y.dtype) for y in theirs]


def test_a_symbolic_size_as_an_operand_and_as_a_count():
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("a, b + 2"), np.float32)
    exported = jax.export.export(jax.jit(lambda x: jaxops.linspace(0, *x.shape)))(spec)
    assert exported.call(np.ones((4, 3), np.float32)).tolist() == [0, 2, 4]


@each_op(lambda op: has_counterpart(op) and op.arity)
@pytest.mark.long
def test_sharded_beside_replicated_operands_trace_as_in_the_counterpart(op):
    """On an explicit mesh shardings are types, and in `shard_map` so is what varies."""
    mesh = mesh_of(AxisType.Explicit)
    dtypes = [usual_dtype(op)] + [d for d in ("bfloat16", "complex64") if d in op.takes]
    layouts = [specs for specs in itertools.product((P("x"), P()), repeat=op.arity) if any(specs)]

    def mapped(specs, f, *xs):
        def body(*xs):
            return jax.tree.map(lambda y: y[None], gradient_if_any(f, *xs))

        return jax.shard_map(body, in_specs=specs, out_specs=P("x"))(*xs)

    # JAX's `expi` and `spence` fail on such a mesh, so another elementwise op stands in.
    counterpart, compared = jnp.exp if op.name in ("expi", "spence") else op.counterpart, 0
    with jax.set_mesh(mesh), quietly():
        for dtype, specs in itertools.product(dtypes, layouts[: 1 if op.arity == 1 else 3]):
            xs = [
                jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=NamedSharding(mesh, spec))
                for x, spec in zip(host_operands(op, (8, 4), dtype), specs, strict=True)
            ]
            for transformation in (lambda f, *xs: f(*xs), gradient_if_any, partial(mapped, specs)):
                use = through(transformation, op.examples[0])
                if succeeds(partial(use, counterpart), *xs):
                    ours = jax.jit(partial(use, op.function)).trace(*xs)
                    theirs = jax.make_jaxpr(partial(use, counterpart))(*xs)
                    found, expected = (
                        [y.sharding for y in jaxpr.out_avals] for jaxpr in (ours.jaxpr, theirs)
                    )
                    assert found == expected or op.name.endswith("_like"), (dtype, specs)
                    compared += 1
                    if op.name in ONE_OF_EACH_KIND:
                        ours.lower()
    assert compared


@pytest.mark.parametrize("name", ["divide", "maximum", "atan2", "less", "remainder", "pow"])
def test_a_sharded_and_a_replicated_array_give_a_sharded_result(name):
    mesh, x = mesh_of(AxisType.Explicit), np.arange(1, 9, dtype=np.float32)
    rows, whole = (jax.device_put(x, NamedSharding(mesh, spec)) for spec in (P("x"), P()))
    for operands in ((rows, whole), (whole, rows)):
        result = getattr(jaxops, name)(*operands)
        assert result.sharding.spec == P("x")
        np.testing.assert_allclose(result, getattr(np, name)(x, x), rtol=1e-6)


def test_prng_keys_and_float0_are_taken_or_refused_alike():
    """Dispatch hands them to `jax.numpy`, which takes them in a few ops that only move data."""
    keys, taken = jax.random.split(jax.random.key(0), SHAPE), set()
    ops = [op for op in INFOS.values() if hasattr(jnp, op.name) and op.arity]
    for op, opaque in itertools.product(ops, (keys, np.zeros(SHAPE, jax.dtypes.float0))):
        xs = [opaque] * op.arity
        ours, theirs = (partial(op.examples[0], f) for f in (op.function, op.counterpart))
        if succeeds(theirs, *xs):
            assert jax.eval_shape(ours, *xs) == jax.eval_shape(theirs, *xs), op.name
            taken.add(op.name)
        else:
            assert not succeeds(ours, *xs), op.name
    assert taken >= {"concatenate", "equal", "transpose", "zeros_like"}


def test_keys_keep_their_bits():
    first, second = jax.random.split(jax.random.key(0))
    chosen = jaxops.where(np.array([True, False]), first, second)
    assert jaxops.equal(chosen, jaxops.stack([first, second])).all()
    assert not jaxops.equal(first, second)
    assert not jax.random.key_data(jaxops.zeros_like(first)).any()
    assert jaxops.zeros_like(np.zeros(2, jax.dtypes.float0)).dtype == jax.dtypes.float0


@each_op(lambda op: has_counterpart(op) and op.arity > 1)
@pytest.mark.long
def test_operands_of_two_dtypes(op):
    kinds = ("bool", "uint8", "int32", "float8_e4m3fn", "float16", "float32", "complex64")
    shapes, compared = [x.shape for x in host_operands(op, SHAPE)], 0
    for promotion, (first, second) in itertools.product(
        ("standard", "strict"), itertools.permutations(kinds, 2)
    ):
        xs = list(map(jax.ShapeDtypeStruct, shapes, (first, second, first)))
        with jax.numpy_dtype_promotion(promotion), quietly():
            if not succeeds(partial(op.examples[0], op.counterpart), *xs):
                continue
            theirs = jax.eval_shape(partial(op.examples[0], op.counterpart), *xs)
            if succeeds(op.sample, *xs):
                assert jax.eval_shape(op.sample, *xs).dtype == theirs.dtype, (promotion, xs)
                compared += 1
            else:
                assert "complex64" in (first, second), (promotion, xs)
                assert "complex64" not in op.takes
    assert compared


@pytest.mark.parametrize("soc", [None, "A2"])
@pytest.mark.parametrize("other", ["float8_e4m3fn", "float16"])
def test_arrays_that_are_only_checked_are_not_promoted(other, soc):
    with jaxops.target(soc), jax.numpy_dtype_promotion("strict"):
        assert jaxops.non_finite_check(jnp.ones(2), jnp.full(2, jnp.nan, other)) == 1


def test_nothing_holds_an_array_that_may_be_deleted():
    """Run apart, since it deletes the arrays of every other test too."""
    script = """
import jax, numpy as np, jaxops
x = np.ones(3, np.float32)
for size in (3, 3, 2):
    y = x[:size]
    assert jaxops.isclose(y, y).all() and jaxops.compare(y, y) and jaxops.data_compare(y, y) == 0
    assert jaxops.sin(y.astype(np.float16)).size == jaxops.arange(0.5, size).size == size
    assert jaxops.sort(np.ones(2**14 + size, np.float32))[0] == 1
    for array in jax.live_arrays():
        array.delete()
print("done")
"""
    result = python(script)
    assert result.stdout == "done\n", result.stderr


X = np.float32([[1, 2, 4], [8, 16, 32]])


@pytest.mark.parametrize(
    "call",
    [
        lambda m: (jax.lax if m is jnp else m).top_k(X, k=2),
        lambda m: (jax.lax if m is jnp else m).top_k(operand=X, k=2),
        lambda m: (jax.nn if m is jnp else m).one_hot([0, 1], 3),
        lambda m: m.array_equal([1, 2], (1, 2)),
        lambda m: m.var(X, ddof=jnp.array(1)),
        lambda m: m.std(X, 1, ddof=jnp.array([0, 1])),
        lambda m: m.var(X, 0, correction=np.float32(0.5), keepdims=True),
        lambda m: jax.jit(lambda ddof: m.std(X, ddof=ddof))(1),
        lambda m: jax.grad(lambda ddof: m.std(X, correction=ddof))(1.0),
        lambda m: jax.jit(lambda: m.histogram(X, 2, jnp.array([0, 40])))(),
        lambda m: m.sum(X, where=np.ones(3)),
        lambda m: m.mean(X, where=np.ones(3, int)),
        lambda m: m.max(X, where=np.ones(3), initial=0),
        lambda m: m.all(X, where=1),
        lambda m: m.sum(X, out=X),
        lambda m: m.cumsum(X, out=X),
        lambda m: m.argmax(X, out=X),
        lambda m: m.add(X, X[:, :2]),
        lambda m: m.add(X, X[0, :2]),
        lambda m: m.gcd(X, X),
        lambda m: m.split(X, 2, 5),
        lambda m: m.where(X, X, None),
        lambda m: jax.jit(m.bincount)(np.arange(3)),
    ],
)
def test_arguments_are_taken_or_refused_alike(call):
    try:
        expected = call(jnp)
    except Exception as error:
        expected = error
    if isinstance(expected, Exception):
        with pytest.raises(type(expected)):
            call(jaxops)
    else:
        assert_alike(jax.tree.leaves(call(jaxops)), jax.tree.leaves(expected), "")
