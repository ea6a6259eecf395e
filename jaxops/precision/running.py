"""Runs one step at once, in its own dtypes or in others.

Compiling each primitive for each shape is most of what a run would cost, so NumPy does the
commonest.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax import lax

from jaxops.jaxpr import eager, primitives
from jaxops.jaxpr.interpreter import Program
from jaxops.jaxpr.walk import Step
from jaxops.precision import retyping
from jaxops.precision.floats import FLOAT16, FLOAT32, is_float, limits
from jaxops.precision.retyping import Retyping

_SMALL = 1 << 18


def _dot(a: Any, b: Any, *, dimension_numbers: Any, **_: Any) -> Any:
    def matrices(x: Any, batch: Any, contracted: Any) -> tuple[Any, list[int]]:
        free = [axis for axis in range(x.ndim) if axis not in (*batch, *contracted)]
        sizes = [math.prod(x.shape[axis] for axis in axes) for axes in (batch, free, contracted)]
        return x.transpose(*batch, *free, *contracted).reshape(sizes), [x.shape[i] for i in free]

    contracted, batch = dimension_numbers
    (left, rows), (right, columns) = map(matrices, (a, b), batch, contracted)
    return (left @ right.mT).reshape([*(a.shape[axis] for axis in batch[0]), *rows, *columns])


def _select(which: Any, *cases: Any) -> Any:
    return np.where(which, cases[1], cases[0]) if len(cases) == 2 else np.choose(which, cases)


def _plain(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands, **_: function(*operands)


_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "add": np.add,
    "add_any": np.add,
    "convert_element_type": np.asarray,
    "cos": np.cos,
    "div": np.divide,
    "eq": np.equal,
    "exp": np.exp,
    "expm1": np.expm1,
    "ge": np.greater_equal,
    "gt": np.greater,
    "le": np.less_equal,
    "log": np.log,
    "log1p": np.log1p,
    "lt": np.less,
    "max": np.maximum,
    "min": np.minimum,
    "mul": np.multiply,
    "ne": np.not_equal,
    "neg": np.negative,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "select_n": _select,
    "sin": np.sin,
    "sqrt": np.sqrt,
    "square": np.square,
    "sub": np.subtract,
    "tanh": np.tanh,
}

NUMPY: dict[str, Callable[..., Any]] = {
    **{name: _plain(function) for name, function in _ELEMENTWISE.items()},
    "concatenate": lambda *parts, dimension: np.concatenate(parts, dimension),
    "dot_general": _dot,
    "integer_pow": lambda x, y: x**y,
    "reduce_max": lambda x, axes, **_: np.max(x, tuple(axes), initial=-np.inf),
    "reduce_sum": lambda x, axes, **_: np.sum(x, tuple(axes)),
    "split": lambda x, sizes, axis: np.split(x, np.cumsum(sizes)[:-1], axis),
}
"""For real floats. In float64 it does not matter that they round otherwise than XLA's."""


def ufunc(name: str) -> np.ufunc | None:
    """One that can widen its operands as it goes, and so needs no copy of them."""
    function = _ELEMENTWISE.get(name)
    return function if isinstance(function, np.ufunc) else None


def cast(x: Any, dtype: Any) -> Any:
    return np.asarray(x).astype(dtype) if x.size < _SMALL else lax.convert_element_type(x, dtype)


def narrowed(step: Step, operands: Sequence[Any]) -> list[Any]:
    """The operands in the dtypes that the step was traced with."""
    pairs = zip(operands, step.invars, strict=True)
    return [np.asarray(x, v.aval.dtype) if eager.is_numeric(x) else x for x, v in pairs]


def as_traced(step: Step, operands: Sequence[Any]) -> list[Any]:
    """The step in its own dtypes, from operands in any."""
    return run(step, narrowed(step, operands), {})


def run(step: Step, operands: Sequence[Any], change: Retyping) -> list[Any]:
    """The step, from operands that have their new dtypes."""
    if step.eqn is None:
        program = Program(step.invars, step.eqns, step.outvars)
        if change:
            return retyping.run_program(program, operands, change)
        return program.run(operands, eager.run_equation, eager.literal_value)
    if step.op in _ELEMENTWISE and _suits_numpy(step, operands):
        dtype = retyping.retyped_aval(step.outvars[0].aval, change).dtype
        return [_rounded(_ELEMENTWISE[step.op](*map(_in_float32, operands)), dtype)]
    return eager.run_equation(step.eqn, operands, retyping.retyped_params(step.eqn, change))


def _suits_numpy(step: Step, operands: Sequence[Any]) -> bool:
    """Whether float32 and a cast give what XLA does. It has its own ways with integers."""
    arrays = (*operands, step.outvars[0].aval)
    usual = (x.dtype == np.bool_ or (is_float(x) and x.dtype.itemsize in (2, 4)) for x in arrays)
    is_half = step.outvars[0].aval.dtype.itemsize == 2
    rounds_alike = is_half and step.op in primitives.group("through_float32")
    return (
        all(usual)
        and all(x.size < _SMALL for x in arrays)
        and is_float(operands[-1])
        and (rounds_alike or primitives.rounds_at_most_once(step.eqn))
    )


def _in_float32(x: Any) -> np.ndarray:
    return np.asarray(x, FLOAT32 if is_float(x) else None)


def _rounded(x: Any, dtype: np.dtype) -> np.ndarray:
    """XLA keeps the subnormals of float16 alone."""
    if dtype not in (np.bool_, FLOAT16):
        x = x * (abs(x) >= limits(FLOAT32).tiny)
    return np.asarray(x).astype(dtype, copy=False)
