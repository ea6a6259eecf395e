"""Every op against its reference, driven by the records."""

import inspect
import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import jaxops
from jaxops.core import dtypes
from jaxops.core.registry import OPS
from jaxops.opinfo import samples
from jaxops.opinfo.errors import REFUSALS, accepts, arguments, quietly
from jaxops.testing import strategies
from tests import support
from tests.support import assert_right, counterpart_refuses, each_op, host_operands

# Each dtype of each example is a kernel to compile. These take the paths that differ most.
MAIN_DTYPES = ("float32", "int32", "bfloat16", "float64", "complex64")
VALUES_A_SHAPE = 8


def batches(op, dtype):
    if op.elementwise and op.arity == 1 and dtype in ("float16", "bfloat16"):
        return [[support.every_value(dtype)]]
    slow_reference = op.exact and dtypes.is_wide(op.result(jnp.dtype(dtype)))
    return samples.batches(op, dtype, 150 if slow_reference else 1000)


def assert_samples_right(op, calls):
    """Each call is an example and a dtype. A unary op gets every value of the half types."""
    data = {dtype: batches(op, dtype) for _, dtype in calls}
    rounds = [dict(zip(data, sets, strict=True)) for sets in zip(*data.values(), strict=True)]

    def together(xs):
        return [example(op.function, *xs[dtype]) for example, dtype in calls]

    run = support.compiled(together, rounds[0])
    for xs in rounds:
        for (example, dtype), result in zip(calls, run(xs), strict=True):
            assert_right(op, *xs[dtype], actual=result, example=example)
            assert example is not op.examples[0] or result.dtype == op.result(jnp.dtype(dtype))


def main_calls(op):
    """The first example in the main dtypes, and the others in the usual one."""
    usual = support.usual_dtype(op)
    taken = [dtype for dtype in op.takes if dtype in (usual, *MAIN_DTYPES)]
    return [(op.examples[0], dtype) for dtype in taken] + [(e, usual) for e in op.examples[1:]]


def other_calls(op):
    calls = [(op.examples[0], dtype) for dtype in op.takes]
    narrow = [dtype for dtype in MAIN_DTYPES if dtype in op.takes and not dtypes.is_wide(dtype)]
    calls += [(example, dtype) for example in op.examples[1:] for dtype in narrow]
    return [call for call in calls if call not in main_calls(op)]


@each_op(long=support.compiles_slowly)
def test_samples(op, x64):
    assert_samples_right(op, main_calls(op))


@pytest.mark.long
@each_op(other_calls)
def test_samples_in_the_other_dtypes(op, x64):
    assert_samples_right(op, other_calls(op))


def values_for(kind, dtype, shape, finite):
    """Arrays of any value, unless the input is defined for its ordinary range only."""
    if kind.special:
        return strategies.arrays(dtype, shape, finite=finite)
    seeds = st.integers(0, 2**32).map(np.random.default_rng)
    return seeds.map(
        lambda rng: samples.ordinary(kind, dtype, math.prod(shape), rng).reshape(shape)
    )


@pytest.mark.long
@each_op()
@settings(max_examples=settings().max_examples // 5)  # each shape compiles, but only once
@given(data=st.data())
def test_any_shape_and_value(op, data):
    """A draw that the reference refuses is not counted, and each call is tried on several."""
    dtype = data.draw(strategies.dtypes(op.name, x64=True))
    example = data.draw(st.sampled_from(op.examples))
    # Complex infinities and NaN have tests of their own.
    finite = dtype.kind == "c"
    first = data.draw(strategies.operands(op.name, dtype=dtype, finite=finite))
    assume(accepts(op, first, example))
    assume(op.elementwise or not counterpart_refuses(op, example, *first))
    pairs = zip(op.inputs, first, strict=True)
    others = st.tuples(*(values_for(kind, dtype, x.shape, finite) for kind, x in pairs))
    for drawn in [first, *(data.draw(others) for _ in range(VALUES_A_SHAPE - 1))]:
        xs = [kind.prepare(x) for kind, x in zip(op.inputs, drawn, strict=True)]
        for kind, x in zip(op.inputs, xs, strict=True):
            if kind.special and samples.accumulates(op):
                x[~samples.is_tame(x)] = 1
        with jax.enable_x64(any(dtypes.is_wide(x.dtype) for x in xs)):
            assert_right(op, *xs, actual=example(op.function, *xs), example=example)


@each_op(lambda op: not op.elementwise)
def test_shapes_are_taken_or_refused_as_by_the_reference(op):
    for shape in [(), (0,), (4,), (0, 4), (4, 0), (2, 1, 1, 2, 1, 1, 1, 4)]:
        xs = host_operands(op, shape)
        for example in op.examples:
            try:
                ours = jax.eval_shape(partial(example, op.function), *xs).shape
            except REFUSALS:
                # NumPy lets a scalar have an axis, and JAX does not.
                assert not accepts(op, xs, example) or counterpart_refuses(op, example, *xs), shape
            else:
                with quietly():
                    assert ours == np.shape(example(op.reference, *xs)), shape


@each_op(lambda op: inspect.isroutine(inspect.unwrap(getattr(jnp, op.name, None))))
def test_signature_is_that_of_jax_numpy(op):
    """Ours also has the keywords that only other versions of JAX have."""

    def shape(function):
        return [
            (p.name, p.kind, p.default)
            for p in inspect.signature(function).parameters.values()
            if "Deprecated" not in type(p.default).__name__
        ]

    ours, theirs = shape(op.function), shape(getattr(jnp, op.name))
    by_name = inspect.Parameter.KEYWORD_ONLY
    positional = [p for p in theirs if p[1] != by_name]
    assert len(ours) >= len(positional)
    for (name, kind, default), found in zip(positional, ours, strict=False):
        assert found[1] != by_name
        assert found[2] == default
        assert kind == inspect.Parameter.POSITIONAL_ONLY or found[:2] == (name, kind)
    defaults = {name: default for name, _, default in ours}
    assert [p for p in theirs if p[1] == by_name and defaults.get(p[0], ...) != p[2]] == []


@each_op(lambda op: op.elementwise and hasattr(jnp, op.name))
def test_promotion_is_that_of_jax_numpy(op):
    theirs = partial(op.examples[0], getattr(jnp, op.name))
    for operand in (True, 2, 1.5, np.int8(2), np.float64(1.5), np.int64(2)):
        if np.result_type(operand).name not in op.takes:
            continue
        for first in (operand, np.ones(2, support.usual_dtype(op))):
            xs = [first, *[operand] * op.arity][: op.arity]
            if not counterpart_refuses(op, op.examples[0], *xs):
                with quietly():
                    expected = jax.eval_shape(theirs, *xs)
                found = jax.eval_shape(op.sample, *xs)
                assert (found.shape, found.dtype) == (expected.shape, expected.dtype), xs
                # Python scalars stay weak, even where JAX's own formula happens to lose that.
                kept = found.weak_type and not any(hasattr(x, "dtype") for x in xs)
                assert found.weak_type == expected.weak_type or found.dtype == bool or kept, xs


def call_with(op, replace):
    """The first example's call, with `replace(x)` for each array that it passes."""
    args, kwargs = jax.tree.map(
        lambda x: replace(x) if isinstance(x, np.ndarray | jax.Array) else x,
        arguments(op.examples[0], *host_operands(op, (4, 4))),
    )
    return op.function(*args, **kwargs)


def takes_arrays(op):
    leaves = jax.tree.leaves(arguments(op.examples[0], *host_operands(op, (4, 4))))
    return any(isinstance(x, np.ndarray) and x.ndim for x in leaves)


@each_op(takes_arrays)
def test_bad_operand_names_the_op(op):
    for bad in ["1", np.array(["a"]), np.ones(2, ">f4"), ["1"]]:
        with pytest.raises(TypeError, match=f"^{op.name}: "):
            call_with(op, lambda _, bad=bad: bad)


def kinds_left_out(op):
    taken = set(map(dtypes.kind, op.takes + OPS[op.name].also_takes))
    return [d for d in ("bool", "int32", "float32", "complex64") if dtypes.kind(d) not in taken]


@each_op(lambda op: kinds_left_out(op) and takes_arrays(op))
def test_kind_that_makes_no_sense_is_refused(op):
    for dtype in kinds_left_out(op):
        with pytest.raises(TypeError, match=f"^{op.name}: "):
            call_with(op, lambda x, dtype=dtype: np.ones(x.shape, dtype))


@each_op()
def test_op_is_exported_under_each_name(op):
    for name in (op.name, *op.op.aliases):
        namespace, _, last = name.rpartition(".")
        module = getattr(jaxops, namespace) if namespace else jaxops
        assert last in module.__all__
        assert getattr(module, last) is op.function
