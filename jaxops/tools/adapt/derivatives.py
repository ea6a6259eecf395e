"""Keeps derivatives right where a plan has changed the dtypes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from jaxops.core import compat
from jaxops.precision.floats import is_inexact

Widely = Callable[[Any, Sequence[Any], Sequence[Any]], list[Any]]
"""Runs a closed jaxpr wide on some arrays, and gives its results in some dtypes."""


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def with_derivative(function: Callable[..., Any], value: Any, *operands: Any) -> Any:
    """`value`, which stands for `function` of the operands, with the derivative of that."""
    return value


@with_derivative.defjvp
def _with_derivative_jvp(function: Callable[..., Any], arrays: Any, tangents: Any) -> Any:
    tangent = jax.jvp(function, arrays[1:], tangents[1:])[1]
    return with_derivative(function, *arrays), tangent.astype(arrays[0].dtype)


def with_rule_of(eqn: Any, function: Callable[..., Any], widely: Widely) -> Callable[..., Any]:
    """`function`, with the derivative of a custom call. The rule is computed wide."""
    avals = [v.aval for v in eqn.invars]
    # JAX refuses to differentiate with respect to what a custom function closes over.
    moving = _inexact(avals, eqn.params.get("num_consts", 0))
    results = [v.aval for v in eqn.outvars]
    moved = _inexact(results)

    def original(arrays: Sequence[Any]) -> Callable[..., list[Any]]:
        def of_moving(*given: Any) -> list[Any]:
            operands = _spliced(arrays, moving, given)
            return _picked(compat.bind(eqn.primitive, operands, eqn.params), moved)

        return of_moving

    def pushed(arrays: list[Any], tangents: list[Any]) -> Any:
        return jax.jvp(original(arrays), _picked(arrays, moving), tangents)[1]

    def pulled(arrays: list[Any], cotangents: list[Any]) -> Any:
        return jax.vjp(original(arrays), *_picked(arrays, moving))[1](cotangents)

    def jvp(arrays: Sequence[Any], tangents: Sequence[Any]) -> Any:
        values = forward(*arrays)
        rule = jax.make_jaxpr(pushed)(avals, _picked(avals, moving))
        dtypes = [x.dtype for x in _picked(values, moved)]
        found = widely(rule, [*arrays, *_picked(tangents, moving)], dtypes)
        zeros = [np.zeros(x.shape, jax.dtypes.float0) for x in values]
        return values, _spliced(zeros, moved, found)

    def vjp(arrays: Sequence[Any], cotangents: Sequence[Any]) -> Any:
        rule = jax.make_jaxpr(pulled)(avals, _picked(results, moved))
        dtypes = [x.dtype for x in _picked(arrays, moving)]
        found = widely(rule, [*arrays, *_picked(cotangents, moved)], dtypes)
        return tuple(_spliced([None] * len(arrays), moving, found))

    def computed(*arrays: Any) -> Any:
        return function(*arrays)

    if eqn.primitive.name == "custom_jvp_call":
        forward = jax.custom_jvp(computed)
        forward.defjvp(jvp)
        return forward
    backward = jax.custom_vjp(computed)
    backward.defvjp(lambda *arrays: (backward(*arrays), arrays), vjp)
    return backward


def _inexact(avals: Sequence[Any], first: int = 0) -> list[int]:
    return [i for i, x in enumerate(avals) if i >= first and is_inexact(x)]


def _picked(values: Sequence[Any], places: Sequence[int]) -> list[Any]:
    return [values[i] for i in places]


def _spliced(values: Sequence[Any], places: Sequence[int], new: Sequence[Any]) -> list[Any]:
    given = dict(zip(places, new, strict=True))
    return [given.get(i, x) for i, x in enumerate(values)]
