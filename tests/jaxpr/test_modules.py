"""Module paths in Equinox. `tests/pretrained` has those of Flax."""

import cProfile
import sys
from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import pytest

import jaxops
from jaxops.jaxpr.reachability import reaches_no_model

X = jnp.ones(4)


class Block(eqx.Module):
    wo: eqx.nn.Linear

    def __call__(self, x):
        return jnp.tanh(self.wo(x))


class Model(eqx.Module):
    block: list
    wrap: object = eqx.field(static=True)

    def __init__(self, wrap=lambda block: block):
        keys = jax.random.split(jax.random.key(0), 2)
        self.block, self.wrap = [Block(eqx.nn.Linear(4, 4, key=key)) for key in keys], wrap

    def __call__(self, x):
        for block in self.block:
            x = self.wrap(block)(x)
        return x.sum()


def modules(f, *args, op="dot_general"):
    return {row.module for row in jaxops.explain(f, "A2")(*args).rows if row.op == op}


CALLS = {
    "itself": lambda model: (model, X),
    "an argument": lambda model: (lambda model, x: model(x), model, X),
    "a closure": lambda model: (lambda x: model(x), X),
    "a default": lambda model: (lambda x, model=model: model(x), X),
    "a global": lambda model: (eval("lambda x: (lambda: model(x))()", {"model": model}), X),
    "a partial": lambda model: (partial(lambda x, model: model(x), model=model), X),
    "a closure under jit": lambda model: (jax.jit(lambda x: model(x)), X),
    "a closure under grad": lambda model: (jax.grad(lambda x: model(x)), X),
    "jit": lambda model: (eqx.filter_jit(model), X),
    "vmap": lambda model: (jax.vmap(model), X[None]),
    "two vmaps": lambda model: (jax.vmap(jax.vmap(model)), X[None, None]),
    "grad": lambda model: (eqx.filter_grad(lambda model: model(X)), model),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_module_is_named_by_its_path(call):
    assert modules(*call(Model())) == {"block.0.wo", "block.1.wo"}
    assert modules(*call(Model()), op="tanh") == {"block.0", "block.1"}


WRAPS = {
    "jit": eqx.filter_jit,
    "checkpoint": eqx.filter_checkpoint,
    "an argument": lambda block: lambda x: jax.checkpoint(lambda f, x: f(x))(block, x),
    "a cast": lambda block: jax.tree.map(lambda x: x.astype("bfloat16"), block),
    "two vmaps": lambda block: lambda x: jax.vmap(jax.vmap(block))(x[None, None])[0, 0],
}


@pytest.mark.parametrize("wrap", WRAPS.values(), ids=WRAPS)
@pytest.mark.parametrize("call", [CALLS["itself"], CALLS["grad"]], ids=["itself", "grad"])
def test_a_transformed_block_keeps_its_name(wrap, call):
    assert modules(*call(Model(wrap))) == {"block.0.wo", "block.1.wo"}


def test_scopes_nest_through_jit_and_loops():
    @jax.jit
    @jax.named_scope("inner")
    def inner(x):
        return jnp.tanh(jnp.einsum("i,i->i", x, x))

    def f(x):
        with jax.named_scope("a"):
            x = inner(x)
        with jax.named_scope("b"):
            return jax.lax.fori_loop(0, 2, lambda _, x: inner(x), x)

    assert modules(f, X, op="tanh") == modules(f, X) == {"a.inner", "b.inner"}


def test_an_error_in_a_module_leaves_nothing_behind():
    before = sys.getprofile()
    with pytest.raises(TypeError):
        modules(Model(), jnp.ones(5))
    assert sys.getprofile() is before
    assert modules(jnp.tanh, X, op="tanh") == {""}


def test_a_function_that_can_meet_no_module_is_not_watched():
    assert reaches_no_model((lambda x: jnp.tanh(x * X) + _jitted(x), (X, {"a": 1.0})))
    assert not any(map(reaches_no_model, (Model(), lambda: Model, lambda: eqx.nn, _imports)))


@jax.jit
def _jitted(x):
    return jax.nn.relu(x)


def _imports():
    import equinox

    return equinox


def test_a_profiler_may_be_running():
    with cProfile.Profile():
        assert modules(Model(), X) == {"block.0.wo", "block.1.wo"}
