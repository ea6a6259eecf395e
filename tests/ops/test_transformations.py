"""Each kind of primitive under each of JAX's transformations."""

import re
from contextlib import nullcontext
from functools import partial

import jax
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

from jaxops.opinfo.errors import quietly
from tests.support import (
    ONE_OF_EACH_KIND,
    assert_examples_right,
    assert_right,
    compiled,
    counterpart_refuses,
    each_kind,
    each_op,
    every_example,
    host_operands,
    mesh_of,
    ordinary_operands,
    usual_dtype,
)

COLLECTIVE = re.compile("all-gather|all-reduce|all-to-all|collective-permute")


def in_each_form(op, shape):
    """Operands in a dtype for each form that a kernel takes. It needs x64."""
    others = [dtype for dtype in ("bfloat16", "float64") if op.bounds and dtype in op.takes]
    return [ordinary_operands(op, shape, dtype) for dtype in (usual_dtype(op), *others)]


def on_each(function):
    return lambda sets: [function(*xs) for xs in sets]


@each_op(lambda op: op.arity)
def test_every_body_traces_under_vmap_and_strict_promotion(op):
    xs = host_operands(op, (4, 4))
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        mapped = jax.eval_shape(jax.vmap(every_example(op)), *(np.stack([x] * 3) for x in xs))
    with quietly():
        shapes = [np.shape(example(op.reference, *xs)) for example in op.examples]
    assert [y.shape for y in mapped] == [(3, *shape) for shape in shapes]


@each_kind(long=lambda op: not op.elementwise)
def test_vmap_scan_and_checkpoint(op):
    """An elementwise kernel only broadcasts. Any other has a rule of its own, or is mapped."""
    rows = [host_operands(op, (4, 4), seed=seed) for seed in range(3)]
    xs = [np.stack(batch) for batch in zip(*rows, strict=True)]
    f = jax.checkpoint(op.sample)

    def run(*xs):
        first_only = jax.vmap(lambda x: f(x, *(y[0] for y in xs[1:])), 1)(xs[0].swapaxes(0, 1))
        return jax.vmap(every_example(op))(*xs), jax.lax.map(lambda row: f(*row), xs), first_only

    mapped, scanned, first_only = jax.device_get(compiled(run, *xs)(*xs))
    for i in (0, 2):
        assert_examples_right(op, rows[i], [result[i] for result in mapped])
        assert_right(op, *rows[i], actual=scanned[i])
        assert_right(op, rows[i][0], *rows[0][1:], actual=first_only[i])


@each_kind()
def test_disable_jit_and_strict_promotion(op):
    xs = ordinary_operands(op, (4, 4))
    with (
        jax.disable_jit(),
        jax.numpy_dtype_promotion("strict"),
        jax.numpy_rank_promotion("raise"),
    ):
        result = op.sample(*xs)
    assert_right(op, *xs, actual=result)


@each_op()
@pytest.mark.long
def test_export_with_a_symbolic_shape(op):
    """The shape is fixed only for an example that JAX's own function needs it for."""
    xs = host_operands(op, (4, 4))
    (n,) = jax.export.symbolic_shape("n", constraints=["n >= 3"])
    specs = [jax.ShapeDtypeStruct((n * (len(x) // 4), *x.shape[1:]), x.dtype) for x in xs]
    export = partial(jax.export.export, platforms=("cpu", "cuda"))

    def needs_a_fixed_shape(example):
        if counterpart_refuses(op, example, *specs):
            return True
        try:  # a factorisation or a search reads its sides only when it is lowered
            op.counterpart and export(jax.jit(partial(example, op.counterpart)))(*specs)
        except (jax.errors.InconclusiveDimensionOperation, TypeError):
            return True
        return False

    fixed = [not op.elementwise and needs_a_fixed_shape(example) for example in op.examples]

    def run(free, known):
        pairs = zip(op.examples, fixed, strict=True)
        return [example(op.function, *(known if fix else free)) for example, fix in pairs]

    exported = export(jax.jit(run))(specs, xs)
    with quietly():
        shapes = [np.shape(example(op.reference, *xs)) for example in op.examples]
    assert [y.shape for y in jax.eval_shape(exported.call, xs, xs)] == shapes
    if op.name in ONE_OF_EACH_KIND or not op.elementwise:
        assert_examples_right(op, xs, compiled(exported.call, xs, xs)(xs, xs))


@each_kind(lambda op: op.elementwise and op.result(np.dtype(d := usual_dtype(op))) == d)
def test_donation(op):
    xs = ordinary_operands(op, (512,))
    kept = [np.array(x) for x in xs]
    assert_right(op, *kept, actual=jax.jit(op.sample, donate_argnums=0, keep_unused=True)(*xs))
    assert xs[0].is_deleted()


@pytest.mark.long
@each_kind()
@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit], ids=str)
def test_sharded_operands(op, axis_type):
    """With explicit axes JAX refuses to sort or cut along one that is sharded, and so may we."""
    mesh, explicit = mesh_of(axis_type), axis_type == AxisType.Explicit
    sharding = NamedSharding(mesh, P("x"))
    with jax.enable_x64(True):
        sets = jax.device_put(in_each_form(op, (16, 4)), sharding)
    with jax.set_mesh(mesh) if explicit else nullcontext():
        calls = [(op.examples[0], i) for i in range(len(sets))]
        if not op.elementwise:
            calls += [(example, 0) for example in op.examples[1:]]
            calls = [
                (e, i) for e, i in calls if not (explicit and counterpart_refuses(op, e, *sets[0]))
            ]
        with jax.enable_x64(True):
            program = compiled(
                lambda sets: [example(op.function, *sets[i]) for example, i in calls], sets
            )
            results = program(sets)
        if calls:  # once more, eagerly and with x64 off
            calls.append(calls[0])
            results.append(calls[0][0](op.function, *sets[0]))
    for (example, i), result in zip(calls, results, strict=True):
        assert_right(op, *sets[i], actual=result, example=example)
        assert not op.elementwise or result.sharding.is_equivalent_to(sharding, 2)
    assert not op.elementwise or not COLLECTIVE.search(program.as_text())


@each_kind()
@pytest.mark.long
def test_shard_map(op, x64):
    """Only the first operand varies over the mesh."""
    sets = [[x, *(y[:4] for y in others)] for x, *others in in_each_form(op, (8, 4))]
    specs = (P("x"), *[P()] * (op.arity - 1))
    mapped = jax.shard_map(
        lambda *xs: op.sample(*xs)[None], mesh=mesh_of(), in_specs=specs, out_specs=P("x")
    )
    results = jax.device_get(compiled(on_each(mapped), sets)(sets))
    for (x, *others), result in zip(jax.device_get(sets), results, strict=True):
        for shard, part in zip(np.split(x, 2), result, strict=True):
            assert_right(op, shard, *others, actual=part)


@pytest.mark.long
@each_op(lambda op: op.elementwise or op.op.verdict)
def test_no_full_size_temporary(op, x64):
    sets = jax.tree.map(lambda x: jax.ShapeDtypeStruct((2**24,), x.dtype), in_each_form(op, (1,)))
    # One at a time, or a result's buffer could stand in for another call's temporary.
    for xs in sets:
        memory = compiled(op.sample, *xs).memory_analysis()
        assert memory.temp_size_in_bytes < 2**24 / 4, xs
